"""Every model and component on a GPU. These tests are skipped without one."""

import numpy as np
import pandas as pd
import pytest
import torch

from shiftrec.models import Recommender, TrainedModel, fit_model, resolve_model_spec
from shiftrec.models.registry import COMPONENTS, MODELS
from shiftrec.models.training import trainer
from shiftrec.models.training.checkpoints import copy_state
from shiftrec.splits import simulate

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

NAMES = [*MODELS, *(f"lightgcn+{component}" for component in COMPONENTS)]


def create_spec(name, recipe="fast"):
    """Return the spec of `name` with a short training and no downloaded text encoder."""
    spec = resolve_model_spec(name, recipe)
    fields = {key.rpartition(".")[2] for key in spec.settings}
    settings = {"epochs": 6, "text_encoder": "tfidf"}
    return spec.apply_settings({key: value for key, value in settings.items() if key in fields})


@pytest.fixture(scope="module")
def dataset():
    return simulate(n_users=200, n_items=150)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("name", NAMES)
def test_cuda_scores_equal_cpu_scores_with_same_weights(
    simulated_data, compute_scores, name, recipe
):
    on_gpu, on_cpu = (
        create_spec(name, recipe).build_model(simulated_data, 0, "torch", device)
        for device in ("cuda", "cpu")
    )
    fit_model(on_gpu, stop_step=40)
    on_cpu.load_state(copy_state(on_gpu.state_dict()))
    assert all(parameter.is_cuda for parameter in on_gpu.parameters())
    assert np.isfinite(list(on_gpu.diagnostics().values())).all()
    expected = compute_scores(on_cpu)
    tolerance = 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(compute_scores(on_gpu), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_resumed_cuda_training_matches_uninterrupted_training(
    simulated_data, compute_scores, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
    uninterrupted, interrupted, resumed = (
        create_spec(name).build_model(simulated_data, 0, "torch", "cuda") for _ in range(3)
    )
    step_count, path = fit_model(uninterrupted).step_count, tmp_path / "checkpoint"
    fit_model(interrupted, checkpoint_path=path, stop_step=step_count - 2)
    assert path.exists() == isinstance(interrupted, TrainedModel)
    assert fit_model(resumed, checkpoint_path=path).step_count == step_count
    # CUDA's atomic additions have no fixed order, so two trainings differ by rounding errors.
    expected = compute_scores(uninterrupted)
    assert np.abs(compute_scores(resumed) - expected).mean() <= 1e-2 * expected.std()


@pytest.mark.parametrize("name", NAMES)
def test_saved_cuda_recommender_ranks_equally_on_both_devices(dataset, tmp_path, name):
    fitted = Recommender(create_spec(name), device="cuda").fit(dataset)
    fitted.save(tmp_path / "model")
    on_gpu, on_cpu = (Recommender.load(tmp_path / "model", device=d) for d in ("cuda", "cpu"))
    lists = fitted.recommend(k=5)
    tolerance = 1e-4 * lists["score"].abs().max()
    pd.testing.assert_frame_equal(on_gpu.recommend(k=5), lists, atol=tolerance)
    # Items whose scores differ by a rounding error may swap ranks between devices.
    for scores in (
        on_cpu.recommend(k=5)["score"],
        on_cpu.score_pairs(lists["user"], lists["item"]),
        on_gpu.score_pairs(lists["user"], lists["item"]),
    ):
        np.testing.assert_allclose(scores, lists["score"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("name", ["mf", "lightgcn"])
def test_cuda_step_does_not_synchronize(simulated_data, name, recipe):
    model = create_spec(name, recipe).build_model(simulated_data, 0, "torch", "cuda")
    model_trainer = trainer.Trainer(model)
    first_loss = model_trainer.run_step(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [model_trainer.run_step(index) for index in range(1, 6)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses[-1] < first_loss


def test_fit_model_preserves_cuda_generator(simulated_data):
    expected = torch.cuda.get_rng_state()
    fit_model(create_spec("sgl").build_model(simulated_data, 0, "torch", "cuda"))
    assert torch.equal(torch.cuda.get_rng_state(), expected)
