import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from shiftrec.models import Graph, Propagation
from shiftrec.models.registry import COMPONENTS

N_NODES = 7


@pytest.mark.parametrize("weighting", ["none", "fixed", "learned"])
@given(
    edges=st.lists(st.tuples(*[st.integers(0, N_NODES - 2)] * 2), min_size=1, max_size=20),
    layers=st.integers(0, 3),
    exponent=st.sampled_from([0.5, 1.0, 1.25]),
)
def test_compute_layer_mean_equals_dense_matrix_powers(
    assert_close_with_gradients, convert_to_dense, engine, weighting, edges, layers, exponent
):
    graph = Graph.create_undirected(*torch.tensor(edges).T, N_NODES, engine)
    is_learned = weighting == "learned"
    weights = None if weighting == "none" else torch.rand(len(graph), requires_grad=is_learned)
    x, degrees = torch.randn(N_NODES, 3, requires_grad=True), graph.degrees.clamp(min=1)
    matrix = convert_to_dense(graph, weights)
    matrix = degrees[:, None] ** -exponent * matrix * degrees ** (exponent - 1)
    expected = sum(matrix.matrix_power(power) @ x for power in range(layers + 1)) / (layers + 1)
    propagation = Propagation([(graph, weights)], graph.degrees, exponent)
    inputs = (x, weights) if is_learned and layers else (x,)
    assert_close_with_gradients(propagation.compute_layer_mean(x, layers), expected, *inputs)
    rows = torch.randperm(N_NODES)[:3]
    actual = propagation.compute_layer_mean(x, layers, rows)
    assert_close_with_gradients(actual[rows], expected[rows], *inputs)


@pytest.mark.parametrize(
    "name", ["sgl", "lightgcn-s", *(f"lightgcn+{name}" for name in COMPONENTS if name != "logpop")]
)
def test_loss_is_unchanged_when_only_node_subset_is_encoded(
    build_model, community_data, sample_batch, name
):
    results = []
    for uses_subset in (True, False):
        torch.manual_seed(0)
        model = build_model(name, community_data, recipe="paper", batch_size=4, init=0.3)
        batch = sample_batch(model, 5)
        assert batch.node_subset is not None
        if not uses_subset:
            vars(batch)["node_subset"] = None
        loss = model.compute_loss(batch)
        results.append((loss, torch.autograd.grad(loss, model.table)))
    # BC's softmax, at a temperature of 0.07, amplifies rounding errors.
    assert_close(*results, **({"atol": 1e-4, "rtol": 1e-3} if name.endswith("+bc") else {}))
