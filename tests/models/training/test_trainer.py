from contextlib import nullcontext

import pytest
import torch

from shiftrec.models import TrainingSettings, fit_model
from shiftrec.models.training import trainer, validation


def test_fit_model_raises_for_nan_loss(build_model):
    model = build_model("lightgcn")
    model.table.data[0, 0] = torch.nan
    with pytest.raises(FloatingPointError, match="step 1"):
        fit_model(model)


def test_fit_model_preserves_global_generator(build_model):
    expected = torch.get_rng_state()
    fit_model(build_model("sgl", epochs=2))
    assert torch.equal(expected, torch.get_rng_state())


def test_seconds_count_solve_once_when_training_resumes(build_model, checkpoint_path, monkeypatch):
    durations = []
    for module in (trainer, validation):
        monkeypatch.setattr(module, "perf_counter", lambda: sum(durations))

    def validate_scorer(scorer):
        durations.append(1)
        return {"iid": len(durations)}

    for stop_step in (2, 3):
        model = build_model("mf", epochs=3)
        monkeypatch.setattr(model, "solve", lambda: durations.append(100))
        result = fit_model(
            model, validate_scorer, checkpoint_path=checkpoint_path, stop_step=stop_step
        )
    assert (result.seconds, result.validation_seconds) == (103, 3)
    assert [point["seconds"] for point in result.curve] == [101, 102, 103]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("linear", [1, 0.8, 0.2]), ("cosine", [1, 0.88284, 0.2]), ("exponential", [1, 0.66874, 0.2])],
)
def test_compute_schedule_factor_decays_to_final_lr(schedule, expected):
    config = TrainingSettings(schedule=schedule, final_lr=0.2)
    factors = [trainer.compute_schedule_factor(config, progress) for progress in (0, 0.25, 1)]
    assert factors == pytest.approx(expected, abs=1e-5)


def test_fit_model_updates_embeddings_with_only_sparse_gradient(
    build_model, community_data, monkeypatch
):
    model = build_model("mf", community_data, recipe="paper", batch_size=2)
    monkeypatch.setattr(model, "encode", model.table.detach)
    initial_norm = model.table.norm().item()
    fit_model(model, stop_step=3)
    assert model.table.norm() < initial_norm


@pytest.mark.parametrize(
    ("pair_count", "max_steps", "expected"),
    [
        (500, 900, (0.003, 0.02)),
        (250_000, 900, (0.015, 0.1)),
        (250_000, 9000, (0.015, 0.1)),
        (10_000, 300, (0.009, 0.02)),
        (10_000, 30, (0.03, 0.02)),
        (9_000_000, 900, (0.03, 0.2)),
    ],
)
def test_lr_and_init_scale_with_data_only_when_auto(pair_count, max_steps, expected):
    def resolve_settings(**settings):
        config = TrainingSettings(**settings)
        return config.get_learning_rate(pair_count, max_steps), config.get_init_std(pair_count)

    assert resolve_settings(lr="auto", init="auto") == pytest.approx(expected)
    assert resolve_settings(lr=0.5, init=0.4) == (0.5, 0.4)


def test_lightgcn_uses_small_init_and_lr_on_small_data(build_model):
    model = build_model("lightgcn", smoothing=0)
    initial = model.table.detach().clone()
    fit_model(model, stop_step=1)
    assert initial.std().item() == pytest.approx(0.02, rel=0.2)
    # Adam's first step moves each entry by the learning rate.
    assert (model.table - initial).abs().median().item() == pytest.approx(0.003, rel=0.01)


def test_network_lr_scales_only_non_embedding_parameters(build_model):
    model = build_model("mf+macr", lr=0.01, network_lr=0.25)
    initial = {name: parameter.detach().clone() for name, parameter in model.named_parameters()}
    fit_model(model, stop_step=1)
    changes = [(p - initial[name]).abs().median().item() for name, p in model.named_parameters()]
    assert changes == pytest.approx([0.01, 0.0025], rel=0.01)


@pytest.mark.parametrize(("available_bytes", "expected"), [(10**9, 128 * 20 * 8 * 4), (4000, 1000)])
def test_fit_model_reserves_at_most_quarter_of_available_memory(
    build_model, monkeypatch, available_bytes, expected
):
    requests = []
    monkeypatch.setattr(trainer, "get_available_memory", lambda: available_bytes)
    monkeypatch.setattr(trainer, "retain_freed_memory", lambda n: nullcontext(requests.append(n)))
    fit_model(build_model("mf", dim=8), stop_step=1)
    assert requests == [expected]
