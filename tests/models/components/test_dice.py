from dataclasses import replace

import pytest
import torch
from scipy.stats import spearmanr

from shiftrec.models.components.dice import compute_distance_correlation


@pytest.mark.parametrize("least_pool", [1, 10_000])
def test_prepare_batch_samples_from_popularity_pools_when_large_enough(
    build_model, simulated_data, sample_batch, least_pool
):
    data = simulated_data
    model = build_model("mf+dice", data, least_pool=least_pool, negatives=2, final_share=1)
    batch, degrees = sample_batch(model), data.item_degrees
    negatives = batch.negatives - data.n_users
    positive_degrees = degrees[batch.positives.items - data.n_users, None]
    is_upper = degrees[negatives] > positive_degrees + 0.15 * degrees.mean()
    is_lower = degrees[negatives] < positive_degrees / 2
    assert not data.matrix.toarray()[batch.positives.users[:, None], negatives].any()
    assert (is_upper | is_lower).all() == (least_pool == 1)
    assert min(is_upper.mean(), is_lower.mean()) > 0.05


def test_interest_loss_has_gradient_only_for_more_popular_negatives(
    build_model, sample_batch, small_data
):
    model = build_model("mf+dice")
    batch = sample_batch(model)
    least_popular = torch.full_like(batch.negatives, 9 + small_data.item_degrees.argmin())
    halves = [torch.randn(20, 4, requires_grad=True) for _ in range(2)]
    for negatives, has_gradient in [(batch.negatives, True), (least_popular, False)]:
        losses = model.ranking.compute_ranking_losses(halves, replace(batch, negatives=negatives))
        assert torch.autograd.grad(losses[1], halves[0])[0].any() == has_gradient


def test_distance_correlation_is_one_for_affine_map_and_small_for_independent_samples():
    x, y = torch.randn(2, 300, 2)
    assert compute_distance_correlation(x, 2 * x + 1).item() == pytest.approx(1, abs=1e-3)
    assert compute_distance_correlation(x, y) < 0.25


def test_conformity_correlates_with_popularity_more_than_interest(
    build_fitted_model, simulated_data
):
    model = build_fitted_model("mf+dice", simulated_data, epochs=40, dim=16, discrepancy_pairs=32)
    halves = [half.split(model.node_counts) for half in model.table.detach().chunk(2, 1)]
    interest, conformity = (
        spearmanr(items @ users.mean(0), simulated_data.item_degrees)[0] for users, items in halves
    )
    assert conformity > interest
