import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array
from torch.nn.functional import softplus
from torch.testing import assert_close

from shiftrec.common.errors import ShiftrecError
from shiftrec.models import fit_model
from shiftrec.models.training import sampling
from shiftrec.models.training.batch import Step
from shiftrec.models.training.sampling import NegativeSampler


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_negative_sampler_enumerates_absent_columns_in_order(matrix):
    sampler, columns = NegativeSampler(csr_array(matrix)), torch.arange(matrix.shape[1] + 1)[None]
    for row, is_stored in enumerate(matrix):
        expected, rows = np.flatnonzero(~is_stored).tolist(), torch.tensor([row])
        assert sampler.select_by_rank(rows, columns[:, : len(expected)]).tolist() == [expected]
        assert sampler.count_below(rows, columns).tolist() == [[0, *(~is_stored).cumsum()]]


def test_sample_item_runs_is_uniform_and_independent_within_each_row(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_RUN_COUNT", 2)
    matrix = np.array(
        [[1, 0, 0, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1], [0, 0, 1, 0, 0], [1, 0, 0, 0, 0]]
    )
    samples = NegativeSampler(csr_array(matrix)).sample_item_runs(torch.arange(5), 40_000).numpy()
    for is_stored, columns in zip(matrix, samples, strict=True):
        probabilities = (1 - is_stored) / (1 - is_stored).sum()
        joint_frequencies = np.bincount(5 * columns[::2] + columns[1::2], minlength=25) / 20_000
        expected = np.outer(probabilities, probabilities).ravel()
        np.testing.assert_allclose(joint_frequencies, expected, atol=0.01)
        assert not is_stored[columns].any()


@pytest.mark.parametrize("batch_size", [None, 2])
def test_batch_sampler_skips_user_without_negatives(
    build_model, build_data_from_matrix, sample_batch, batch_size
):
    data = build_data_from_matrix([[1, 1, 1], [1, 1, 0]])
    model = build_model("mf", data, epochs=2, batch_size=batch_size)
    batch = sample_batch(model)
    assert set(batch.positives.users.tolist()) == {1}
    assert set(batch.negatives.flatten().tolist()) == {data.n_users + 2}
    assert fit_model(model).step_count == 2
    assert model.diagnostics()["users_without_negatives"] == 1


def test_batch_sampler_raises_when_no_user_has_negatives(build_model, build_data_from_matrix):
    with pytest.raises(ShiftrecError, match="Every user has interacted with all 3 items"):
        fit_model(build_model("mf", build_data_from_matrix(np.ones((2, 3)))))


@pytest.mark.parametrize("sampler", ["users", "edges", "capped"])
def test_grouped_and_sampled_batches_estimate_same_objective(build_model, small_data, sampler):
    table = torch.randn(small_data.n_users + small_data.n_items, 4)
    scores, matrix = table[:9] @ table[9:].T, torch.tensor(small_data.matrix.toarray()) > 0
    user_norms, item_norms = table.square().sum(1).split([9, 11])
    user_losses = [
        softplus(row[~is_seen][None] - row[is_seen][:, None]).mean()
        + 0.1 * (user_norm + item_norms[is_seen].mean() + item_norms[~is_seen].mean())
        for row, is_seen, user_norm in zip(scores, matrix, user_norms, strict=True)
    ]
    weights = torch.ones(9) if sampler == "users" else matrix.sum(1).float()
    expected = torch.stack(user_losses) @ weights / weights.sum()
    for recipe in ("fast", "paper"):
        model = build_model("mf", recipe=recipe, dim=4, l2=0.2, sampler=sampler)
        model.table.data = table
        losses = [model.compute_loss(model.sampler(Step(epoch, epoch))) for epoch in range(300)]
        assert_close(torch.stack(losses).mean(), expected, rtol=0.02, atol=0)
