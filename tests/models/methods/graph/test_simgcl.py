import pytest
import torch
from torch.testing import assert_close

from shiftrec.models import Graph


def test_sample_noise_has_configured_norm_and_input_signs(build_model):
    rows = torch.randn(20, 6)
    noise = build_model("simgcl", noise=0.3).sample_noise(rows)
    assert_close(noise.norm(dim=1), torch.full((20,), 0.3))
    assert torch.equal(noise.sign(), rows.sign())


def test_compute_layers_ignores_add_noise_when_noise_is_zero(build_model):
    model = build_model("simgcl", noise=0)
    assert_close(*(model.compute_layers(model.plain, add_noise) for add_noise in (True, False)))


def test_encode_excludes_noise_and_layer_zero(build_model, small_data, build_dense_adjacency):
    model = build_model("simgcl", layers=1)
    assert_close(model.encode(), build_dense_adjacency(small_data) @ model.table)


@pytest.mark.parametrize(("name", "expected_count"), [("simgcl", 9), ("xsimgcl", 3)])
def test_forward_computes_one_sparse_product_per_layer_and_pass(
    build_model, sample_batch, monkeypatch, name, expected_count
):
    model, calls, original_sum = build_model(name), [], Graph.sum
    monkeypatch.setattr(Graph, "sum", lambda *args: calls.append(1) or original_sum(*args))
    model(sample_batch(model))
    assert len(calls) == expected_count


def test_contrast_layer_changes_only_contrastive_loss(build_model, sample_batch):
    outputs = []
    for layer in (1, 2):
        model = build_model("xsimgcl", contrast_layer=layer)
        torch.manual_seed(0)
        outputs.append(model(sample_batch(model)))
    assert torch.equal(outputs[0][0], outputs[1][0])
    assert outputs[0][1] != outputs[1][1]


def test_xsimgcl_equals_mean_of_dense_layers_without_contrast_and_noise(
    build_model, sample_batch, small_data, build_dense_adjacency
):
    model = build_model("xsimgcl", contrast=0, noise=0)
    adjacency = build_dense_adjacency(small_data)
    embeddings, auxiliary_loss = model(sample_batch(model))
    expected = sum(adjacency.matrix_power(power) @ model.table for power in (1, 2, 3)) / 3
    assert_close(embeddings, expected)
    assert auxiliary_loss == 0
