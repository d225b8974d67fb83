from importlib.util import find_spec
from math import exp, log
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from shiftrec.benchmark.contract import CHECKS

EXAMPLES = Path(__file__).parents[2] / "examples"
SAGE, FOCAL = f"{EXAMPLES / 'sage.py'}:SAGE", f"{EXAMPLES / 'focal.py'}:Focal"
requires_dgl = pytest.mark.skipif(not find_spec("dgl"), reason="sage.py uses DGL's layers")


@requires_dgl
@pytest.mark.parametrize("check", CHECKS)
def test_sage_passes_contract_check(check):
    check(SAGE)


@requires_dgl
def test_sage_encode_equals_dense_mean_aggregation(build_model, small_data, build_dense_adjacency):
    model = build_model(SAGE, layers=2, dim=4)
    adjacency = (build_dense_adjacency(small_data) > 0) + torch.eye(20)
    mean_operator = adjacency / adjacency.sum(1, keepdim=True)
    layers = [model.table]
    for convolution in model.layers:
        layers.append(convolution.fc_neigh(mean_operator @ layers[-1]) + convolution.bias)
    assert_close(model.encode(), sum(layers) / 3)


@pytest.mark.parametrize("check", CHECKS)
def test_focal_passes_contract_check(check):
    check(f"mf+{FOCAL}")


def test_focal_compute_losses_equals_formula(build_model):
    loss = build_model(f"mf+{FOCAL}", gamma=2).ranking
    losses = loss.compute_losses(torch.tensor([[1.0]]), torch.tensor([[1.0, -1.0]]))
    expected = [log(2) / 4, log(1 + exp(-2)) / (1 + exp(2)) ** 2]
    assert losses[0].tolist() == pytest.approx(expected)
