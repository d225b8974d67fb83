"""The CUDA backend against the CPU backend. It runs on the CPU, and on a GPU if there is one."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array
from torch.testing import assert_close

from shiftrec.models import Callback, fit_model
from shiftrec.models.backends import cuda
from shiftrec.models.backends.base import CsrAdjacency
from shiftrec.models.backends.cpu import CpuBackend
from shiftrec.models.backends.cuda import CudaBackend
from shiftrec.models.backends.dispatch import BACKENDS
from shiftrec.models.ranking import ExclusionMask, Ranker
from shiftrec.models.scorers import DeviceScorer, create_inner_product_scorer

CPU, CUDA = CpuBackend(), CudaBackend()
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
)


def move_tensors(device, *tensors):
    return [tensor.to(device) for tensor in tensors]


@on_each_device
def test_sum_neighbors_equals_scipy_product(device):
    rng = np.random.default_rng(0)
    matrix = csr_array(rng.random((30, 30), np.float32) * (rng.random((30, 30)) < 0.05))
    adjacency = CsrAdjacency(*move_tensors(device, *CsrAdjacency.from_scipy(matrix)))
    x = torch.randn(30, 5)
    actual = CUDA.sum_neighbors(adjacency, x.to(device))
    assert_close(actual.cpu(), torch.from_numpy(matrix @ x.numpy()))


@on_each_device
@pytest.mark.parametrize("pair_count", [0, 1, 500])
def test_pair_kernels_equal_cpu_kernels(device, pair_count, monkeypatch):
    monkeypatch.setattr(cuda, "MAX_GATHERED_VALUES", 100)
    (x, y), (a, b) = torch.randn(2, 20, 8), torch.randint(18, (2, pair_count))
    actual = CUDA.compute_row_dots(*move_tensors(device, x, y, a, b))
    assert_close(actual.cpu(), CPU.compute_row_dots(x, y, a, b))
    actual = CUDA.sort_pairs(*move_tensors(device, a, b), 20)
    assert_close(actual, CPU.sort_pairs(a, b, 20), check_device=False)


@on_each_device
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_complement_index_enumerates_absent_columns(device, matrix):
    index = CUDA.create_complement_index(csr_array(matrix), torch.device(device))
    columns = torch.arange(matrix.shape[1] + 1, device=device)[None]
    for row, is_stored in enumerate(matrix):
        expected, rows = np.flatnonzero(~is_stored), torch.tensor([row], device=device)
        assert index.select_by_rank(rows, columns[:, : len(expected)]).tolist() == [list(expected)]
        assert index.count_below(rows, columns).tolist() == [[0, *(~is_stored).cumsum()]]


@on_each_device
def test_bpr_loss_equals_cpu_kernel_in_value_and_gradients(device):
    groups, offsets = torch.tensor([0, 0, 0, 1, 2, 2]), torch.tensor([0, 3, 4, 6])
    scores = torch.randn(6, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    weights, results = torch.rand(6), []
    for backend, target in ((CUDA, device), (CPU, "cpu")):
        pairs = SimpleNamespace(groups=groups.to(target), offsets=offsets.to(target))
        loss = backend.compute_bpr_loss(*move_tensors(target, *scores), pairs, weights.to(target))
        results.append((loss.cpu(), torch.autograd.grad(loss, scores)))
    assert_close(*results)


@on_each_device
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("level_count", [0, 3, 10_000])
@given(st.integers(0, 2**63 - 1), st.sampled_from([1, 5, 40, 6000]), st.integers(1, 50))
def test_select_top_items_equals_cpu_kernel_with_ties_and_masks(
    device, dtype, level_count, seed, n_items, k
):
    rng, users = np.random.default_rng(seed), np.array([0, 2, 3, 8])
    levels = np.r_[-np.inf, -0.0, 0.0, rng.normal(size=level_count)].astype(dtype)
    scores = rng.choice(levels, (len(users), n_items))
    seen = csr_array(rng.random((9, n_items)) < rng.random((9, 1)))
    arguments = users, seen, rng.random(n_items) < 0.2, k, seed
    actual = CUDA.select_top_items([torch.tensor(scores, device=device)], *arguments)
    for array, expected in zip(actual, CPU.select_top_items([scores], *arguments), strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)


@on_each_device
def test_select_top_items_raises_for_nan_score_of_masked_item(device):
    scores, seen = torch.tensor([[1, torch.nan]], device=device), csr_array([[False, True]])
    with pytest.raises(FloatingPointError, match="NaN"):
        CUDA.select_top_items([scores], np.array([0]), seen, np.zeros(2, bool), 1, 0)


@on_each_device
def test_ranker_gives_cpu_ranking_without_copying_scores_to_host(device, monkeypatch):
    rng = np.random.default_rng(0)
    users, items = (torch.randint(-3, 4, (size, 4)).float() for size in (30, 2500))
    mask = ExclusionMask(csr_array(rng.random((30, 2500)) < 0.2), rng.random(2500) < 0.1)
    ranker, query_pairs = Ranker(mask, 20, 0, 2), np.nonzero(rng.random((30, 2500)) < 0.01)
    expected = ranker.rank_items(create_inner_product_scorer(users, items), np.arange(30))
    monkeypatch.setitem(BACKENDS, "cpu", CUDA)
    monkeypatch.setattr("shiftrec.models.ranking.MAX_DEVICE_BLOCK_SCORES", 7 * 2500)
    monkeypatch.setattr(DeviceScorer, "__call__", None)
    scorer = create_inner_product_scorer(*move_tensors(device, users, items))
    assert isinstance(scorer, DeviceScorer)
    actual = ranker.rank_items(scorer, np.arange(30), query_pairs)
    np.testing.assert_array_equal(actual.lists, expected.lists)
    np.testing.assert_array_equal(actual.query_scores, (users @ items.T).numpy()[query_pairs])


@pytest.mark.parametrize("settings", [{}, {"batch_size": 4}])
@pytest.mark.parametrize("name", ["lightgcn", "sgl", "gbsr", "kacl", "causaldiffrec", "mf+dice"])
def test_model_loss_equals_cpu_backend_in_value_and_gradients(
    build_model, community_data, sample_batch, monkeypatch, name, settings
):
    results = []
    for backend in (CUDA, CPU):
        monkeypatch.setitem(BACKENDS, "cpu", backend)
        torch.manual_seed(0)
        model = build_model(name, community_data, dim=8, init=0.3, **settings)
        batch = sample_batch(model, 5)
        loss = model.compute_loss(batch)
        (gradient,) = torch.autograd.grad(loss, model.table)
        results.append((batch.negatives, loss, gradient.to_dense(), model.encode()))
    assert_close(*results)


def test_trainer_reads_loss_only_at_interval_and_last_step(build_model, monkeypatch):
    read_steps = []

    class ReadRecorder(Callback):
        def on_step_end(self, state):
            if not state.pending_losses:
                read_steps.append(state.step_count)

    monkeypatch.setitem(BACKENDS, "cpu", CUDA)
    fit_model(build_model("mf", epochs=200, checks=1), callbacks=[ReadRecorder()], stop_step=110)
    assert read_steps == [50, 100, 110]
