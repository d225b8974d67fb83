from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def test_scores_equal_backbone_at_zero_strength(build_model, compute_scores):
    expected = compute_scores(build_model("lightgcn"))
    assert_array_equal(compute_scores(build_model("lightgcn+logpop"), 0.0), expected)


def test_scores_equal_formula(build_model, build_data_from_matrix, compute_scores):
    """The popularity scores (3, 1) have a standard deviation of 1."""
    model = build_model("pop+logpop", build_data_from_matrix([[1, 1], [1, 0], [1, 0]]), strength=2)
    assert_allclose(compute_scores(model)[0], [3 - 2 * np.log(4), 1 - 2 * np.log(2)], rtol=1e-5)


def test_recommended_popularity_decreases_with_strength(
    build_fitted_model, simulated_data, compute_scores
):
    data = replace(simulated_data, n_items=simulated_data.n_items + 1)
    model = build_fitted_model("ease+logpop", data)
    scores = np.stack([compute_scores(model, strength) for strength in (0, 0.1, 0.5, 1, 4)])
    popularity = np.log1p(data.item_degrees)[(-scores).argsort(2)[..., :20]].mean((1, 2))
    assert (np.diff(popularity) < 0).all()
    assert np.isfinite(scores).all()
