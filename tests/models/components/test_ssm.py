from math import log

import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import cross_entropy, normalize
from torch.testing import assert_close


def test_loss_is_log_of_item_count_for_equal_logits(build_model, sample_batch):
    model = build_model("mf+ssm", rivals="uniform", negatives=7)
    assert model.ranking(torch.ones(20, 4), sample_batch(model)).item() == pytest.approx(log(8))


def test_loss_equals_bpr_on_cosines_for_one_negative(
    build_model, sample_batch, compute_default_loss
):
    model = build_model("mf+ssm", rivals="uniform", negatives=1, temperature=0.25)
    batch = sample_batch(model)
    expected = compute_default_loss(2 * normalize(model.table), batch)
    assert_close(model.ranking(model.table, batch), expected)


@pytest.mark.parametrize("log_correction", [False, True])
def test_in_batch_loss_masks_copies_of_positive(build_model, sample_batch, log_correction):
    model = build_model("mf+ssm", batch_size=16, log_correction=log_correction)
    batch, normalized = sample_batch(model), normalize(model.table)
    users, items = batch.positives.users, batch.positives.items
    is_copy = items[:, None] == items
    logits = normalized[users] @ normalized[items].T / model.ranking.config.temperature
    logits = logits - log_correction * is_copy.sum(0).log()
    logits = logits.masked_fill(is_copy & ~torch.eye(16, dtype=bool), -torch.inf)
    assert_close(model.ranking(model.table, batch), cross_entropy(logits, torch.arange(16)))


@pytest.mark.parametrize("loss", ["ssm", "directau"])
def test_embedding_norm_changes_scores_but_not_cosine_loss(
    build_model, sample_batch, compute_scores, loss
):
    model, losses = build_model(f"mf+{loss}", batch_size=30), []
    batch, initial_scores = sample_batch(model), compute_scores(model)
    for _ in range(2):
        losses.append(model.ranking(model.table, batch))
        model.table.data[9] *= 2
    assert_close(*losses)
    assert_allclose(compute_scores(model)[:, 0], 4 * initial_scores[:, 0], rtol=1e-5)
