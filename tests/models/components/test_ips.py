from math import log

import numpy as np
import pytest
import torch
from torch.testing import assert_close


@pytest.mark.parametrize("form", ["clipped", "self-normalised"])
@pytest.mark.parametrize("settings", [{"power": 0}, {"clip": 1}])
def test_loss_equals_bpr_for_unit_weights(
    build_model, sample_batch, compute_default_loss, form, settings
):
    model = build_model("mf+ips", form=form, init=1, **settings)
    batch = sample_batch(model)
    assert_close(model.ranking(model.table, batch), compute_default_loss(model.table, batch))


@pytest.mark.parametrize(("form", "factor"), [("clipped", 3), ("self-normalised", 1)])
def test_loss_scales_with_weights_unless_self_normalized(build_model, sample_batch, form, factor):
    model = build_model("mf+ips", form=form)
    batch = sample_batch(model)
    initial_loss = model.ranking(model.table, batch)
    model.ranking.item_weights *= 3
    assert_close(model.ranking(model.table, batch), factor * initial_loss)


def test_loss_is_unbiased_with_true_propensities_and_clipping_reduces_variance(
    build_model, sample_batch, build_data_from_matrix
):
    """Every pair's loss is log 2, and the last item is never a positive."""
    rng, propensities = np.random.default_rng(0), np.array([0.9, 0.5, 0.2, 0.05, 0])
    totals = {1000: [], 4: []}
    for _ in range(60):
        data = build_data_from_matrix(rng.random((200, 5)) < propensities)
        model = build_model("mf+ips", data, form="clipped", sampler="edges")
        for clip, values in totals.items():
            model.ranking.item_weights = torch.tensor(1 / propensities.clip(min=1 / clip)).float()
            loss = model.ranking(torch.zeros(205, 2), sample_batch(model))
            values.append(loss.item() * len(data.users))
    assert np.mean(totals[1000]) == pytest.approx(800 * log(2), rel=0.03)
    assert np.std(totals[4]) < np.std(totals[1000]) / 1.5


def test_pointwise_loss_equals_loss_over_dense_matrix(build_model, sample_batch, small_data):
    model = build_model("mf+ips", form="pointwise", sampler="edges", negatives=4000, init=0.2)
    scores = model.table[:9] @ model.table[9:].T
    labels = torch.tensor(small_data.matrix.toarray()) * model.ranking.item_weights
    total = (labels * (1 - scores) ** 2 + (1 - labels) * scores**2).sum()
    loss = model.ranking(model.table, sample_batch(model))
    assert_close(loss, total / len(small_data.users), rtol=0.01, atol=0)
