import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array

from shiftrec.models.nn.layers import compute_truncated_svd


def test_factors_equal_exact_truncated_svd(build_model):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 50)) + rng.random((60, 50))
    left, singular, right = compute_truncated_svd(coo_array(matrix), 3)
    u, s, vt = np.linalg.svd(matrix)
    assert_allclose(left * singular @ right.T, u[:, :3] * s[:3] @ vt[:3], atol=1e-3)
    assert build_model("lightgcl").singular[0].item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("rank", "is_equal"), [(9, True), (2, False)])
def test_low_rank_view_equals_local_view_only_at_full_rank(build_model, rank, is_equal):
    model = build_model("lightgcl", rank=rank)
    for inputs, message in model.propagate_layers(0)[1]:
        assert torch.allclose(model.propagate_low_rank(inputs), message, atol=1e-5) == is_equal


@pytest.mark.parametrize("preset", ["revised", "paper"])
def test_factors_change_contrastive_loss_but_not_scores(
    build_model, sample_batch, compute_scores, preset
):
    model, losses, gradients, scores = build_model("lightgcl", preset=preset), [], [], []
    for _ in range(2):
        torch.manual_seed(0)
        losses.append(model(sample_batch(model))[1])
        gradients.append(torch.autograd.grad(losses[-1], model.table)[0])
        scores.append(compute_scores(model))
        model.left = model.left.flip(0)
    assert losses[0] != losses[1]
    assert not torch.allclose(*gradients)
    assert_array_equal(*scores)


def test_revised_scores_are_multiple_of_lightgcn_scores(build_model, compute_scores):
    expected = 9 * compute_scores(build_model("lightgcn", layers=2, init=0.1))
    assert_allclose(compute_scores(build_model("lightgcl", init=0.1)), expected, atol=1e-5)


@pytest.mark.parametrize(("preset", "is_invariant"), [("revised", False), ("paper", True)])
def test_contrastive_loss_is_scale_invariant_only_for_paper_preset(
    build_model, sample_batch, preset, is_invariant
):
    model, losses = build_model("lightgcl", preset=preset), []
    for _ in range(2):
        torch.manual_seed(0)
        losses.append(model(sample_batch(model))[1])
        model.table.data *= 2
    assert torch.isclose(*losses) == is_invariant
