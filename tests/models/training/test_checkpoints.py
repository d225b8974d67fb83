import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from shiftrec.models import Callback, fit_model


class StepRecorder(Callback):
    def on_train_begin(self, state):
        self.first_step, self.first_scores, self.steps = state.step_count, state.scores, []

    def on_step_end(self, state):
        self.steps.append(state.step_count)


@pytest.mark.parametrize(
    "name", ["lightgcn+drgnn", "sgl", "kacl", "dccf", "causaldiffrec", "mf+bc", "mf+dice", "gbsr"]
)
def test_resumed_training_equals_uninterrupted_training(
    build_model, community_data, compute_scores, checkpoint_path, name
):
    def validate_scorer(scorer):
        return {"iid": float(scorer(np.arange(5)).sum())}

    settings = {"epochs": 8, "batches": 2, "checks": 4, "patience": 1, "dim": 8}
    uninterrupted, interrupted, resumed = (
        build_model(name, community_data, **settings) for _ in range(3)
    )
    expected, recorder = fit_model(uninterrupted, validate_scorer), StepRecorder()
    fit_model(interrupted, validate_scorer, checkpoint_path=checkpoint_path, stop_step=13)
    result = fit_model(
        resumed, validate_scorer, checkpoint_path=checkpoint_path, callbacks=[recorder]
    )
    assert (recorder.first_step, recorder.steps) == (13, [14, 15, 16])
    np.testing.assert_array_equal(compute_scores(resumed), compute_scores(uninterrupted))
    torch.testing.assert_close(
        result.best_checkpoints["iid"].state, expected.best_checkpoints["iid"].state, atol=0, rtol=0
    )
    assert [point | {"seconds": 0} for point in result.curve] == [
        point | {"seconds": 0} for point in expected.curve
    ]


def test_resumed_training_takes_no_step_after_early_stop(
    build_model, create_validator, checkpoint_path
):
    recorder = StepRecorder()
    for validate in (create_validator(iid=[5, 1, 2]), create_validator(iid=[9])):
        model = build_model("mf", epochs=10, checks=100, patience=0.2)
        result = fit_model(model, validate, checkpoint_path=checkpoint_path, callbacks=[recorder])
    assert (recorder.first_step, recorder.first_scores, recorder.steps) == (3, {"iid": 2}, [])
    assert result.best_checkpoints["iid"].score == 5


@pytest.fixture
def assert_restarts(build_model, compute_scores, checkpoint_path, caplog):
    """Return a function that asserts that the checkpoint file is ignored, with a warning."""

    def check_restart():
        expected, restarted = build_model("mf", epochs=4), build_model("mf", epochs=4)
        fit_model(expected)
        fit_model(restarted, checkpoint_path=checkpoint_path)
        assert f"{checkpoint_path} is damaged or incompatible" in caplog.text
        np.testing.assert_array_equal(compute_scores(restarted), compute_scores(expected))

    return check_restart


@pytest.mark.parametrize("kept_fraction", [0, 0.01, 0.9])
def test_training_restarts_when_checkpoint_is_truncated(
    build_model, checkpoint_path, assert_restarts, kept_fraction
):
    fit_model(build_model("mf", epochs=4), checkpoint_path=checkpoint_path)
    content = checkpoint_path.read_bytes()
    checkpoint_path.write_bytes(content[: int(kept_fraction * len(content))])
    assert_restarts()


@pytest.mark.parametrize(
    "metadata",
    [
        None,
        {"fit": json.dumps({"budget": 4, "steps": 2, "best": {}})},
        {"training_result": json.dumps({"budget": 4, "best_checkpoints": {}})},
    ],
)
def test_training_restarts_when_checkpoint_has_other_layout(
    build_model, checkpoint_path, assert_restarts, metadata
):
    fit_model(build_model("mf", epochs=4, seed=1), checkpoint_path=checkpoint_path, stop_step=2)
    tensors = {name: tensor.clone() for name, tensor in load_file(checkpoint_path).items()}
    checkpoint_path.unlink()
    save_file(tensors, checkpoint_path, metadata)
    assert_restarts()


@pytest.mark.parametrize(
    ("name", "settings"), [("mf", {"dim": 3}), ("mf", {"epochs": 5}), ("mf+macr", {})]
)
def test_training_restarts_when_checkpoint_is_of_other_model(
    build_model, checkpoint_path, assert_restarts, name, settings
):
    model = build_model(name, **{"epochs": 4, **settings})
    fit_model(model, checkpoint_path=checkpoint_path, stop_step=2)
    assert_restarts()
