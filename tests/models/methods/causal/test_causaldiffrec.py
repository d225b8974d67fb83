import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

from shiftrec.models.methods.causal.causaldiffrec.diffusion import Diffusion
from shiftrec.models.methods.causal.causaldiffrec.model import NodeSample


def build_adjacency(propagation):
    identity = torch.eye(len(propagation.degrees))
    return sum(graph.sum(identity, weights) for graph, weights in propagation.terms)


def sample_environment_graphs(model, edit_count):
    return [
        model.generator.apply_edits(model.encoder_propagation, environment.edits)
        for environment in model.generator(edit_count)
    ]


def test_scores_are_deterministic_with_dropout(build_model, compute_scores):
    model = build_model("causaldiffrec", drop_rate=0.5)
    np.testing.assert_array_equal(compute_scores(model), compute_scores(model))


def test_loss_updates_all_parameters_and_ranking_loss_updates_encoder(
    build_model, sample_batch, find_updated_parameters
):
    model = build_model("causaldiffrec")
    batch = sample_batch(model)
    assert find_updated_parameters(model.compute_loss(batch), model) == set(
        dict(model.named_parameters())
    )
    updated_names = find_updated_parameters(model.ranking(model(batch)[0], batch), model)
    assert {"table", "encoder.hidden.weight", "inference.mean.weight"} <= updated_names


def test_environment_losses_are_equal_without_edits(build_model, sample_batch):
    model = build_model("causaldiffrec", edits=0)
    sample, graphs = model.sample_nodes(sample_batch(model)), sample_environment_graphs(model, 0)
    assert_close(build_adjacency(graphs[0]), build_adjacency(model.encoder_propagation))
    losses = torch.stack([model.compute_environment_loss(graph, sample) for graph in graphs])
    assert losses.var() == 0


def test_apply_edits_toggles_user_item_edges_symmetrically(build_model):
    model = build_model("causaldiffrec")
    for graph in sample_environment_graphs(model, 2):
        adjacency = build_adjacency(graph)
        changes = (adjacency - build_adjacency(model.encoder_propagation)).abs()
        assert set(adjacency.unique().tolist()) == {0, 1}
        assert_close((adjacency, adjacency.sum(1)), (adjacency.T, graph.degrees))
        assert changes.sum() == 2 * changes[:9, 9:].sum()
        assert set(changes[:9].sum(1).tolist()) <= {1, 2}


def test_policy_loss_increases_probability_of_rewarded_edit(build_model):
    generator = build_model("causaldiffrec", environments=2).generator
    optimizer = torch.optim.Adam(generator.parameters(), 0.03)
    initial_probability = generator.compute_probabilities(generator.policies[0])[3].item()
    for _ in range(300):
        optimizer.zero_grad()
        environments = generator(2)
        reward = (environments[0].edits == 3).sum().float()
        generator.compute_policy_loss(environments, reward).backward()
        optimizer.step()
    assert generator.compute_probabilities(generator.policies[0])[3] > 2 * initial_probability


def test_diffusion_loss_weights_equal_released_schedule():
    weights = Diffusion(3, 100, "latent", 0.0).loss_weights
    assert weights[[1, 2, 100]].tolist() == pytest.approx([1, 74.77, 1.007], rel=1e-3)


@pytest.mark.parametrize("target", ["latent", "noise"])
def test_reverse_process_recovers_latent_with_exact_denoiser(target):
    diffusion, latent = Diffusion(3, 100, target, 0.0), torch.randn(5, 3)

    def predict_exactly(noisy, t, code):
        signal_scale, noise_scale = diffusion.get_scales(t)
        return latent if target == "latent" else (noisy - signal_scale * latent) / noise_scale

    diffusion.predict_target = predict_exactly
    result = diffusion.run_reverse_process(torch.randn(5, 3), latent)
    assert_close(result, latent, atol=1e-4, rtol=1e-4)


def test_reverse_process_returns_prediction_for_one_step():
    diffusion, (latent, code) = Diffusion(3, 1, "latent", 0.0), torch.randn(2, 5, 3)
    expected = diffusion.predict_target(0.999**0.5 * latent, torch.tensor([1]), code)
    assert_close(diffusion.run_reverse_process(latent, code), expected)


def test_causal_code_and_each_module_change_predictions(build_fitted_model, compute_scores):
    settings = {"epochs": 10, "dim": 8, "sample_size": 32}
    model = build_fitted_model("causaldiffrec", **settings)
    (latent, code), t = model.infer_latents(), torch.tensor([5])
    predictions = [model.diffusion.predict_latent(latent, t, z) for z in (code, code.flip(0))]
    assert not torch.allclose(*predictions)
    for module in ("generator", "variational", "inference", "diffusion"):
        ablated_model = build_fitted_model("causaldiffrec", **settings, **{module: False})
        assert not np.allclose(compute_scores(ablated_model), compute_scores(model), rtol=1e-6)


def test_sampled_autoencoder_loss_equals_dense_loss(build_model, build_data_from_matrix):
    """Half of all pairs are edges, so one sample can contain every edge and every non-edge."""
    matrix = torch.stack([torch.randperm(10) < 5 for _ in range(10)])
    settings = {"inference": False, "diffusion": False, "latent_weight": 1, "dim": 4}
    model = build_model("causaldiffrec", build_data_from_matrix(matrix.numpy()), **settings)
    for parameter in model.encoder.parameters():
        parameter.data.normal_(std=0.3)
    adjacency = torch.eye(20)
    adjacency[:10, 10:], adjacency[10:, :10] = matrix, matrix.T
    normalized = adjacency / (adjacency.sum(1)[:, None] * adjacency.sum(1)).sqrt()
    hidden = normalized @ model.encoder.hidden(normalized @ model.table)
    mean, std = model.encoder.mean(hidden), model.encoder.log_spread(hidden).exp()
    noise = torch.randn(20, 4)
    logits = (mean + std * noise)[:10] @ (mean + std * noise)[10:].T
    divergence = kl_divergence(Normal(mean, std), Normal(0, 1)).sum(1)
    reconstruction = -(logsigmoid(logits[matrix]).mean() + logsigmoid(-logits[~matrix]).mean()) / 2

    (users, positives), negatives = matrix.nonzero().T, (~matrix).nonzero()[:, 1]
    triples = torch.stack([users, positives + 10, negatives + 10])
    nodes = torch.cat([torch.arange(20).repeat(5), *triples.repeat(1, 2)])
    sample = NodeSample(nodes, torch.ones_like(nodes), noise[nodes].expand(3, -1, -1))
    loss = model.compute_environment_loss(model.encoder_propagation, sample)
    assert_close(loss, reconstruction + divergence.mean() / 20)


def test_loss_and_gradients_are_finite_for_large_log_std(build_model, sample_batch):
    model = build_model("causaldiffrec")
    for module in (model.encoder, model.inference):
        module.log_spread.unbounded.bias.data.fill_(100)
    loss = model.compute_loss(sample_batch(model))
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.square().isfinite().all() for parameter in model.parameters())
