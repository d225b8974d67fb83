import io
import logging
import re

from rich.console import Console
from rich.progress import Progress

from shiftrec.common.progress import create_progress_display
from shiftrec.models import ProgressCallback, TrainerState, TrainingResult
from shiftrec.models.recommender import progress

STATE = TrainerState(
    None, TrainingResult(max_steps=10, step_count=4), loss=0.25, scores={"iid": 0.5, "ood": 0.125}
)


def test_progress_bar_shows_loss_and_score_of_criterion():
    callback = ProgressCallback("mf", display := Progress(), criterion="ood")
    callback.on_train_begin(STATE)
    callback.on_step_end(STATE)
    (task,) = display.tasks
    assert (task.fields["status"], task.completed, task.total) == (
        "loss 0.2500, validation 0.1250",
        4,
        10,
    )
    callback.on_train_end(STATE)
    assert not display.tasks


def test_progress_is_logged_outside_terminal(monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    callback = ProgressCallback()
    with caplog.at_level(logging.INFO, "shiftrec"):
        for method in (callback.on_train_begin, callback.on_step_end, callback.on_train_end):
            method(STATE)
    assert caplog.messages == ["Training: step 4 of 10, loss 0.2500, validation 0.5000."]


def test_narrow_display_truncates_description_and_keeps_values():
    callback = ProgressCallback("a long description " * 9, display := create_progress_display())
    callback.on_train_begin(STATE)
    callback.on_step_end(STATE)
    (console := Console(width=80, record=True, file=io.StringIO())).print(display.get_renderable())
    assert re.match(r"a long.*… loss 0.2500, validation 0.5000 .{10}  ?4/10", console.export_text())
