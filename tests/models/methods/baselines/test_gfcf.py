from dataclasses import replace

import numpy as np
import torch
from numpy.testing import assert_allclose


def test_scores_equal_dense_filters(
    build_fitted_model, small_data, build_dense_adjacency, compute_scores
):
    matrix = small_data.matrix.toarray()
    normalized = build_dense_adjacency(small_data)[:9, 9:].numpy()
    linear, sqrt_degrees = matrix @ normalized.T @ normalized, small_data.item_degrees**0.5
    assert_allclose(compute_scores(build_fitted_model("gfcf", alpha=0)), linear, atol=1e-5)
    model, basis = build_fitted_model("gfcf", rank=3), np.linalg.svd(normalized)[2][:3]
    expected = linear + 0.3 * (matrix / sqrt_degrees) @ basis.T @ basis * sqrt_degrees
    assert_allclose(compute_scores(model), expected, atol=1e-4)
    model.basis[:, 1] *= -1
    assert_allclose(compute_scores(model), expected, atol=1e-4)
    model.basis = torch.linalg.qr(torch.randn(11, 11)).Q
    assert_allclose(compute_scores(model), linear + 0.3 * matrix, atol=1e-4)


def test_score_is_zero_for_item_without_interactions(
    build_fitted_model, small_data, compute_scores
):
    model = build_fitted_model("gfcf", replace(small_data, n_items=12))
    assert compute_scores(model)[:, 11].tolist() == [0] * 9
