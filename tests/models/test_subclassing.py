"""A subclass's override takes effect, or is rejected with its reason."""

import pytest
import torch

from shiftrec.common.errors import ShiftrecError
from shiftrec.models import (
    IPS,
    SGL,
    EmbeddingModel,
    LightGCN,
    RankingLoss,
    ScoreAdjustment,
    Settings,
    SimGCL,
    fit_model,
    resolve_model_spec,
)


class NoPropagation(LightGCN):
    def encode(self):
        return self.table


class SameEncoder(LightGCN):
    def encode(self):
        return super().encode()


def test_lightgcn_subclass_trains_through_its_encode(build_model):
    models = build_model(NoPropagation, epochs=5), build_model("lightgcn", epochs=5, layers=0)
    for model in models:
        fit_model(model)
    torch.testing.assert_close(models[0].table, models[1].table)


def test_lightgcn_subclass_passes_training_batch_to_encoder_change(build_model, community_data):
    models = [
        build_model((cls, "drgnn"), community_data, epochs=5) for cls in (SameEncoder, LightGCN)
    ]
    for model in models:
        fit_model(model)
    torch.testing.assert_close(models[0].table, models[1].table)


@pytest.mark.parametrize(
    ("base", "method", "message"),
    [
        (SGL, "encode", "SGL.forward.. does not call"),
        (SimGCL, "encode", "SimGCL.forward.. does not call"),
        (RankingLoss, "compute_losses", "only a PairwiseLoss calls"),
        (IPS, "compute_losses", "only a PairwiseLoss calls"),
    ],
)
def test_override_that_training_would_ignore_is_rejected(base, method, message):
    with pytest.raises(ShiftrecError, match=message):
        type("Mine", (base,), {method: lambda *_: None})


def test_encode_must_return_one_tensor(build_model):
    class Separate(EmbeddingModel):
        def encode(self):
            return self.table.split(self.node_counts)

    with pytest.raises(ShiftrecError, match=r"one tensor of shape \(20, 64\)"):
        fit_model(build_model(Separate))


def test_incomplete_settings_class_is_rejected():
    with pytest.raises(ShiftrecError, match="must subclass TrainingSettings"):
        resolve_model_spec(type("Mine", (EmbeddingModel,), {"Config": Settings}))
    with pytest.raises(ShiftrecError, match="needs a strength setting"):
        resolve_model_spec(("pop", type("Mine", (ScoreAdjustment,), {"strengths": (0, 1)})))
