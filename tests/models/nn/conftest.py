from importlib.util import find_spec

import pytest
import torch
from torch.testing import assert_close


@pytest.fixture(scope="session", params=["torch", "dgl"] if find_spec("dgl") else ["torch"])
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def assert_close_with_gradients():
    def check_gradients(actual, expected, *inputs):
        assert_close(actual, expected, atol=1e-5, rtol=1e-4)
        output_grad = torch.randn_like(expected)
        gradients = [
            torch.autograd.grad(output, inputs, output_grad, retain_graph=True)
            for output in (actual, expected)
        ]
        assert_close(*gradients, atol=1e-4, rtol=1e-4)

    return check_gradients


@pytest.fixture(scope="session")
def convert_to_dense():
    """Return a function that builds a graph's adjacency matrix, with a row for each receiver."""

    def convert_graph(graph, weights=None):
        weights = torch.ones(len(graph)) if weights is None else weights
        matrix = torch.zeros(graph.n_nodes, graph.n_nodes)
        return matrix.index_put((graph.receivers, graph.senders), weights, accumulate=True)

    return convert_graph
