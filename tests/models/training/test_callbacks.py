from math import log

import pytest
import torch

from shiftrec.models import Callback, TrainerState, TrainingResult, fit_model


class EventRecorder(Callback):
    def __init__(self):
        self.events, self.losses, self.learning_rates = [], [], []

    def on_train_begin(self, state):
        self.events.append(("begin", state.step_count, state.max_steps))

    def on_step_end(self, state):
        self.events.append(("step", state.step_count))
        self.losses.append(state.loss)
        self.learning_rates.append(state.learning_rate)

    def on_validation_end(self, state):
        self.events.append(("validation", state.step_count, state.scores))

    def on_train_end(self, state):
        self.events.append(("end", state.step_count, state.is_complete))


def test_callback_receives_events_in_order(build_model, create_validator):
    recorder, model = EventRecorder(), build_model("mf", epochs=3, checks=2)
    fit_model(model, create_validator(iid=[0.25, 0.5]), callbacks=[recorder])
    assert recorder.events == [
        ("begin", 0, 3),
        ("step", 1),
        ("validation", 2, {"iid": 0.25}),
        ("step", 2),
        ("validation", 3, {"iid": 0.5}),
        ("step", 3),
        ("end", 3, True),
    ]


def test_callback_receives_last_step_of_early_stopped_training(build_model, create_validator):
    recorder, model = EventRecorder(), build_model("mf", epochs=10, checks=100, patience=0.1)
    fit_model(model, create_validator(iid=[2, 1]), callbacks=[recorder])
    assert recorder.events[-2:] == [("step", 2), ("end", 2, True)]


def test_callback_receives_current_loss_and_learning_rate_without_validation(build_model):
    recorder = EventRecorder()
    model = build_model("mf", epochs=4, checks=1, lr=0.1, schedule="linear", init=1e-4)
    result = fit_model(model, callbacks=[recorder])
    assert [event[0] for event in recorder.events] == ["begin", *["step"] * 4, "end"]
    assert recorder.learning_rates == pytest.approx([0.1, 0.075, 0.05, 0.025])
    # With scores near zero, the BPR loss is softplus(0).
    assert recorder.losses[0] == pytest.approx(log(2), abs=1e-5)
    assert len(set(recorder.losses)) == 4
    assert recorder.losses[-1] == result.curve[-1]["loss"]


def test_on_train_end_runs_when_training_raises(build_model):
    def raise_interrupt(scorer):
        raise KeyboardInterrupt

    recorder = EventRecorder()
    with pytest.raises(KeyboardInterrupt):
        fit_model(build_model("mf", epochs=2), raise_interrupt, callbacks=[recorder])
    assert recorder.events == [("begin", 0, 2), ("end", 1, False)]


def test_closed_form_model_calls_no_callback(build_model):
    recorder = EventRecorder()
    result = fit_model(build_model("pop"), lambda scorer: {"iid": 0.5}, callbacks=[recorder])
    assert (recorder.events, result.best_checkpoints["iid"].score) == ([], 0.5)


def test_read_losses_names_first_non_finite_step(build_model):
    state = TrainerState(build_model("mf"), TrainingResult(max_steps=20, step_count=10))
    state.pending_losses += torch.tensor([0.5, torch.inf, 0.25, torch.nan])
    with pytest.raises(FloatingPointError, match="loss is inf at step 8"):
        state.read_losses()
