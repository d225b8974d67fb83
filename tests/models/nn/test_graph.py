import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from shiftrec.models import Graph
from shiftrec.splits import TrainingData

N_NODES = 7
EDGES = st.lists(st.tuples(*[st.integers(0, N_NODES - 2)] * 2), min_size=1, max_size=20)


@pytest.mark.parametrize(
    "create_graph", [Graph, Graph.create_undirected, Graph.create_with_self_loops]
)
@given(EDGES)
def test_graph_operations_equal_dense_operations(
    assert_close_with_gradients, convert_to_dense, engine, create_graph, edges
):
    graph = create_graph(*torch.tensor(edges).T, N_NODES, engine)
    x, y = (torch.randn(N_NODES, 3, requires_grad=True) for _ in range(2))
    weights = torch.randn(len(graph), requires_grad=True)
    assert_close_with_gradients(graph.sum(x), convert_to_dense(graph) @ x, x)
    expected = convert_to_dense(graph, weights) @ x
    assert_close_with_gradients(graph.sum(x, weights), expected, x, weights)
    assert_close_with_gradients(graph.dot(x, y), (x @ y.T)[graph.senders, graph.receivers], x, y)
    has_same_receiver = (graph.receivers[:, None] == graph.receivers).float()
    expected = weights.exp() / (has_same_receiver @ weights.exp())
    assert_close_with_gradients(graph.softmax(weights), expected, weights)


@pytest.mark.parametrize("dim", [1, 20, 64, 336])
def test_sum_equals_dense_product_across_vector_register_widths(convert_to_dense, engine, dim):
    graph, x = Graph(*torch.randint(N_NODES, (2, 200)), N_NODES, engine), torch.randn(N_NODES, dim)
    assert_close(graph.sum(x), convert_to_dense(graph) @ x, atol=1e-4, rtol=1e-4)


def test_softmax_does_not_overflow_for_large_logits(engine):
    graph = Graph(torch.tensor([0, 1]), torch.tensor([2, 2]), 3, engine)
    assert graph.softmax(torch.tensor([1000.0, 1000.0])).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("name", ["lightgcn", "lightgcl", "causaldiffrec"])
def test_graph_model_allocates_no_dense_user_item_matrix(build_model, sample_batch, name):
    """That matrix would take 160 GB."""
    size = 200_000
    users = np.arange(size).repeat(2)
    items = np.sort((users.reshape(-1, 2) * 7 + [0, 1]) % size).ravel()
    settings = {"unseen_candidates": 1, "diffusion_steps": 1} if name == "causaldiffrec" else {}
    data = TrainingData(size, size, users, items)
    model = build_model(name, data, dim=4, negatives=1, **settings)
    model.compute_loss(sample_batch(model)).backward()
    assert np.isfinite(model.create_scorer()(np.arange(3))).all()
