from functools import partial
from math import exp, log

import pytest
import torch
from numpy.testing import assert_array_equal
from torch.testing import assert_close

from shiftrec.models.methods.graph.contrastive import compute_contrastive_loss


def test_loss_equals_lightgcn_without_contrast(build_model, sample_batch):
    settings = {"init": 0.1, "l2": 0.01}
    models = build_model("sgl", contrast=0, **settings), build_model("lightgcn", **settings)
    batch = sample_batch(models[0])
    losses = [model.compute_loss(batch) for model in models]
    assert_close(*losses)
    assert_close(*map(torch.autograd.grad, losses, [model.table for model in models]))


def test_edge_dropout_view_is_normalized_by_subgraph_degrees(
    build_model, small_data, build_dense_adjacency, build_data_from_matrix
):
    adjacency = build_model("sgl", drop_rate=0.3).get_views(0)[0][0](torch.eye(20))
    edge_mask = (adjacency[:9, 9:] > 0).numpy()
    assert edge_mask.sum() == int(0.7 * len(small_data.users))
    assert small_data.matrix.toarray()[edge_mask].all()
    assert_close(adjacency, build_dense_adjacency(build_data_from_matrix(edge_mask)))


def test_node_dropout_view_isolates_dropped_nodes(build_model, community_data):
    model = build_model("sgl", community_data, augmentation="node", drop_rate=0.25)
    degrees = model.get_views(0)[0][0].degrees
    assert [(block == 0).sum() for block in degrees.split(model.node_counts)] == [30, 20]
    assert degrees.sum() / 2 / len(community_data.users) == pytest.approx(0.75**2, abs=0.06)


@pytest.mark.parametrize(("augmentation", "graph_count"), [("node", 1), ("edge", 1), ("walk", 3)])
def test_get_views_returns_distinct_subgraphs_that_depend_only_on_epoch(
    build_model, community_data, augmentation, graph_count
):
    model = build_model("sgl", community_data, augmentation=augmentation)

    def list_degrees(epoch):
        return [tuple(layer.degrees.tolist()) for view in model.get_views(epoch) for layer in view]

    first_degrees = list_degrees(0)
    assert len(set(first_degrees + list_degrees(1))) == 4 * graph_count
    assert list_degrees(0) == first_degrees


@pytest.mark.parametrize("denominator", ["batch", "all"])
def test_contrastive_loss_equals_formula_for_orthonormal_views(
    build_model, sample_batch, denominator
):
    model = build_model("sgl", sampler="edges", contrast_draws=1)
    compute_loss = {
        "batch": partial(compute_contrastive_loss, config=model.config),
        "all": model.compute_full_contrastive_loss,
    }[denominator]
    loss = compute_loss(torch.eye(20), torch.rand(20).diag(), sample_batch(model))
    assert loss.item() == pytest.approx(log(1 + 8 * exp(-5)) + log(1 + 10 * exp(-5)), rel=1e-4)


def test_full_denominator_gives_gradient_to_nodes_outside_batch(build_model, sample_batch):
    model = build_model("sgl", layers=0, denominator="all", batch_size=1)
    model.compute_loss(sample_batch(model)).backward()
    assert model.table.grad.any(1).all()


def test_scores_are_independent_of_drop_rate(build_model, compute_scores):
    expected = compute_scores(build_model("sgl"))
    assert_array_equal(compute_scores(build_model("sgl", drop_rate=0.9)), expected)
