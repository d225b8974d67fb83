import numpy as np
import pytest
import torch
from torch.testing import assert_close


@pytest.mark.parametrize("has_hypergraph", [True, False])
def test_only_hypergraph_propagates_between_connected_components(
    build_model, build_data_from_matrix, has_hypergraph
):
    data = build_data_from_matrix(np.kron(np.eye(2), np.tri(3)))
    model = build_model("hccf", data, hypergraph_scale=1)
    model.memberships.data *= has_hypergraph
    initial_embeddings = model.encode()
    model.table.data[0] += 1
    assert torch.equal(model.encode()[3:6], initial_embeddings[3:6]) != has_hypergraph


def test_encode_equals_adjacency_polynomial_without_hypergraph(
    build_model, small_data, build_dense_adjacency
):
    model, adjacency = build_model("hccf", slope=1), build_dense_adjacency(small_data)
    model.memberships.data.zero_()
    expected = (3 * torch.eye(20) + 3 * adjacency + adjacency @ adjacency) @ model.table
    assert_close(model.encode(), expected)


def test_encode_equals_depth_zero_only_when_mappings_are_zero(build_model):
    model, shallow_model = build_model("hccf"), build_model("hccf", mapping_depth=0)
    assert not torch.allclose(model.encode(), shallow_model.encode())
    model.mappings.data.zero_()
    assert_close(model.encode(), shallow_model.encode())


def test_loss_gives_gradient_to_every_matrix(build_model, sample_batch):
    model = build_model("hccf")
    model.compute_loss(sample_batch(model)).backward()
    for matrices in (model.mappings, model.memberships, model.projections):
        assert matrices.grad.flatten(-2).any(-1).all()


def test_parameter_count_equals_paper_architecture(build_model):
    count = sum(parameter.numel() for parameter in build_model("hccf", recipe="paper").parameters())
    assert count == 20 * 32 + 2 * 32 * 128 + 2 * 2 * 3 * 128**2 + 2 * 32**2


def test_dropout_applies_only_in_training(build_model, sample_batch):
    model = build_model("hccf", drop_rate=0.5)
    batch = sample_batch(model)
    assert not torch.equal(model(batch)[0], model(batch)[0])
    assert torch.equal(model.encode(), model.encode())


def test_contrastive_loss_changes_gradient_of_memberships(build_model, sample_batch):
    models = [build_model("hccf", drop_rate=0, contrast=weight) for weight in (0, 1)]
    batch = sample_batch(models[0])
    gradients = [
        torch.autograd.grad(model.compute_loss(batch), model.memberships)[0] for model in models
    ]
    assert not torch.allclose(gradients[0][0], gradients[1][0])
