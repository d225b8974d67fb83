import torch
from torch.nn.functional import normalize
from torch.testing import assert_close


def test_forward_equals_lightgcn_for_large_alpha_without_addition(build_model, sample_batch):
    model = build_model("lightgcn+drgnn", alpha=1e9, addition=0)
    assert_close(model(sample_batch(model, 10))[0], build_model("lightgcn").encode())


def test_training_edge_weights_equal_dense_worst_case(build_model, sample_batch, small_data):
    model = build_model("lightgcn+drgnn", alpha=0.1, addition=0.2, candidate_share=1, dim=3)
    propagation = model.get_propagation(sample_batch(model, 5))
    adjacency = sum(graph.sum(torch.eye(20), weights) for graph, weights in propagation.terms)
    matrix, normalized = torch.tensor(small_data.matrix.toarray()), normalize(model.table.detach())
    degrees = matrix.sum(1, keepdim=True)
    costs = -normalized[:9] @ normalized[9:].T / (degrees * matrix.sum(0)).sqrt()
    nearest = costs.masked_fill(matrix > 0, torch.inf).argmin(1)
    assert torch.equal(model.encoder_change.added - 9, nearest)
    assert len(nearest.unique()) > 1
    worst_case = (0.8 * matrix / degrees + 0.2 * torch.eye(11)[nearest]) * (costs / 0.1).exp()
    assert_close(adjacency[:9, 9:], degrees * worst_case / worst_case.sum(1, keepdim=True))
    assert_close(adjacency, adjacency.T)
    assert_close(model.encode(), build_model("lightgcn", dim=3).encode())
