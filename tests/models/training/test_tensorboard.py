import sys

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.models import Callback, fit_model
from shiftrec.models.training.tensorboard import TensorBoardCallback

SETTINGS = {"epochs": 4, "checks": 100, "patience": 1, "lr": 0.1, "schedule": "linear"}


@pytest.fixture
def read_scalars():
    """Return a function that reads a directory's (step, value) pairs by tag, like TensorBoard."""
    module = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    def read_events(directory):
        events = module.EventAccumulator(str(directory)).Reload()
        return {
            tag: [(event.step, pytest.approx(event.value)) for event in events.Scalars(tag)]
            for tag in events.Tags()["scalars"]
        }

    return read_events


def test_tensorboard_callback_logs_loss_learning_rate_and_scores(
    build_model, create_validator, read_scalars, tmp_path
):
    validate = create_validator(**{"iid": [1, 2, 3, 4], "ood@0.5": [-4, -3, -2, -1]})
    callbacks = [TensorBoardCallback(tmp_path)]
    result = fit_model(build_model("mf", **SETTINGS), validate, callbacks=callbacks)
    assert read_scalars(tmp_path) == {
        "train/loss": [(point["step"], point["loss"]) for point in result.curve],
        "train/learning_rate": [(1, 0.1), (2, 0.075), (3, 0.05), (4, 0.025)],
        "validation/iid": [(1, 1), (2, 2), (3, 3), (4, 4)],
        "validation/ood@0.5": [(1, -4), (2, -3), (3, -2), (4, -1)],
    }


@pytest.mark.parametrize("reuses_callback", [False, True])
def test_tensorboard_callback_logs_each_step_once_after_resumption(
    build_model, create_validator, read_scalars, checkpoint_path, tmp_path, reuses_callback
):
    class Interrupter(Callback):
        def on_validation_end(self, state):
            if state.step_count == 3:
                raise KeyboardInterrupt

    def fit_with_scores(scores, *callbacks):
        model, validate = build_model("mf", **SETTINGS), create_validator(iid=scores)
        return fit_model(model, validate, checkpoint_path=checkpoint_path, callbacks=callbacks)

    callback = TensorBoardCallback(tmp_path / "logs")
    with pytest.raises(KeyboardInterrupt):
        fit_with_scores([1, 2, 99], callback, Interrupter())
    result = fit_with_scores(
        [3, 4], callback if reuses_callback else TensorBoardCallback(tmp_path / "logs")
    )
    scalars = read_scalars(tmp_path / "logs")
    assert scalars["validation/iid"] == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert scalars["train/loss"] == [(point["step"], point["loss"]) for point in result.curve]


def test_tensorboard_callback_logs_second_training_to_subdirectory(
    build_model, read_scalars, tmp_path
):
    callbacks = [TensorBoardCallback(tmp_path)]
    for stop_step in (4, 2):
        fit_model(build_model("mf", **SETTINGS), callbacks=callbacks, stop_step=stop_step)
    lengths = [len(read_scalars(tmp_path / name)["train/loss"]) for name in ("", "training-2")]
    assert lengths == [4, 2]


def test_tensorboard_callback_names_extra_when_tensorboard_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(ShiftrecError, match=r"\[tensorboard\]"):
        TensorBoardCallback(tmp_path)
