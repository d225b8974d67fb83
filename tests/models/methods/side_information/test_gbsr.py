from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from shiftrec.models import Bottleneck, SocialModel
from shiftrec.models.methods.side_information.gbsr import compute_hsic

GATE_WEIGHTS = {"gate.hidden.weight", "gate.output.weight"}


def test_model_equals_lightgcn_s_without_gates_and_bottleneck(
    build_model, community_data, sample_batch
):
    settings = {"init": 0.1, "l2": 0.01}
    models = [
        build_model("gbsr", community_data, gate="off", bottleneck=0, **settings),
        build_model("lightgcn-s", community_data, **settings),
    ]
    batch = sample_batch(models[0])
    assert_close(*(model.encode() for model in models))
    assert_close(*(torch.autograd.grad(model.compute_loss(batch), model.table) for model in models))


def test_compute_hsic_equals_definition():
    identity = torch.eye(2)
    assert compute_hsic(identity, identity, 1.0, 2).item() == pytest.approx(0.39958, abs=1e-5)
    x, y = normalize(torch.randn(2, 6, 3, dtype=torch.float64), dim=2)
    assert compute_hsic(x, y[:1].expand(6, 3), 1.0, 6).item() == pytest.approx(0, abs=1e-12)
    x_kernel, y_kernel = (torch.exp(-(torch.cdist(rows, rows) ** 2) / 5) for rows in (x, y))
    for count in (6, 10):
        centering = torch.eye(6, dtype=torch.float64) - 1 / count
        expected = (x_kernel @ centering @ y_kernel @ centering).trace() / (count - 1) ** 2
        assert_close(compute_hsic(x, y, 2.5, count), expected)


@pytest.mark.parametrize(("preset", "expected"), [("paper", GATE_WEIGHTS), ("released", set())])
def test_both_losses_update_gate_unless_frozen(
    build_model, community_data, sample_batch, find_updated_parameters, preset, expected
):
    model = build_model("gbsr", community_data, preset=preset)
    batch = sample_batch(model)
    ranking_loss = model.ranking(model(batch)[0], batch)
    assert find_updated_parameters(ranking_loss, model) & GATE_WEIGHTS == expected
    assert find_updated_parameters(model(batch)[1], model) & GATE_WEIGHTS == expected


def test_gates_do_not_change_item_embeddings_with_one_layer(build_model, community_data):
    model = build_model("gbsr", community_data, layers=1)
    assert_close(model.encode()[120:], model.encode_gated(None)[120:])


@pytest.mark.parametrize(("logit", "expected_mean"), [(0, 1.0), (2, 1.37)])
def test_compute_gates_has_expected_range_and_mean(
    build_model, community_data, logit, expected_mean
):
    model = build_model("gbsr", community_data, dim=2)
    model.gate.output.weight.data.zero_()
    model.gate.output.bias.data.fill_(logit)
    gates = torch.stack([model.compute_gates(add_noise=True) for _ in range(300)])
    assert 0.5 <= gates.min() <= gates.max() <= 1.5
    assert gates.mean().item() == pytest.approx(expected_mean, abs=0.01)
    assert not torch.equal(gates[0], gates[1])
    assert torch.equal(model.encode(), model.encode())


def test_hsic_loss_is_equal_under_both_recipes(build_model, simulated_data, sample_batch):
    settings, mean_losses = {"preset": "released", "init": 0.1, "sampler": "edges"}, []
    for recipe in ("fast", "paper"):
        model = build_model("gbsr", simulated_data, recipe=recipe, **settings)
        mean_losses.append(np.mean([model(sample_batch(model))[1].item() for _ in range(5)]))
    assert mean_losses[0] == pytest.approx(mean_losses[1], rel=0.05)


def test_trained_gate_ranks_true_links_above_noise(build_fitted_model, indexed_communities):
    data, id_index = indexed_communities
    communities = id_index.user_ids.astype(int).to_numpy() % 4
    aucs = {"trained": [], "frozen": []}
    for seed in range(2):
        a, b = np.random.default_rng(seed).integers(120, size=(2, 1200))
        is_link = (a != b) & ((communities[a] == communities[b]) | (np.arange(1200) < 400))
        keys = np.unique(np.r_[a[is_link] * 120 + b[is_link], b[is_link] * 120 + a[is_link]])
        noisy_data = replace(data, social=np.stack(np.divmod(keys, 120)))
        is_true = np.equal(*communities[noisy_data.social])
        for gate, values in aucs.items():
            model = build_fitted_model("gbsr", noisy_data, seed, gate=gate, epochs=150)
            weights = model.get_link_weights()
            values.append((weights[is_true, None] > weights[~is_true]).mean())
    assert np.mean(aucs["trained"]) > max(0.5, np.mean(aucs["frozen"]))


def test_bottleneck_trains_gate_for_custom_encoder(
    build_model, community_data, sample_batch, find_updated_parameters
):
    class SocialSum(SocialModel):
        def encode_gated(self, gates):
            return self.table + self.social.sum(self.table, gates).tanh()

    class GatedSocialSum(Bottleneck, SocialSum):
        pass

    model = build_model(GatedSocialSum, community_data)
    assert find_updated_parameters(model.compute_loss(sample_batch(model)), model) >= GATE_WEIGHTS
