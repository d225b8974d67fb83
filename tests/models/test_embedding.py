import numpy as np
import pytest
import torch

from shiftrec.models import fit_model


@pytest.mark.parametrize("backbone", ["sgl", "xsimgcl", "hccf", "kacl", "gbsr", "causaldiffrec"])
@pytest.mark.parametrize("loss", ["ssm", "directau", "ips", "cause", "macr", "pda", "bc"])
def test_ranking_loss_trains_any_backbone(
    build_model, community_data, compute_scores, backbone, loss
):
    model = build_model(f"{backbone}+{loss}", community_data, epochs=2, dim=8)
    initial_scores = compute_scores(model)
    fit_model(model)
    assert np.isfinite(compute_scores(model)).all()
    assert not np.allclose(compute_scores(model), initial_scores)


@pytest.mark.parametrize("loss", ["dice", "macr"])
@pytest.mark.parametrize(("init", "expected_std"), [("auto", 0.2), (0.05, 0.05)])
def test_set_ranking_loss_applies_declared_std_only_for_auto_init(
    build_model, loss, init, expected_std
):
    table = build_model(f"lightgcn+{loss}", init=init).table
    assert table.std().item() == pytest.approx(expected_std, rel=0.1)


def test_set_ranking_loss_applies_width_multiplier(build_model):
    model = build_model("mf+dice", dim=3)
    assert (model.width, model.table.shape) == (6, (20, 6))


def test_penalty_gradient_is_limited_to_batch_unlike_ranking_gradient(build_model, sample_batch):
    model = build_model("lightgcn", batch_size=1, negatives=1)
    batch = sample_batch(model)
    (gradient,) = torch.autograd.grad(model.compute_penalty(model.encode(), batch), model.table)
    penalized_nodes = gradient.to_dense().any(1).nonzero()[:, 0]
    assert set(penalized_nodes.tolist()) == set(torch.cat(batch.pairs).tolist())
    (gradient,) = torch.autograd.grad(model.ranking(model.encode(), batch), model.table)
    assert gradient.any(1).sum() > 3
