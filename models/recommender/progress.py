"""A callback that shows a training's progress."""

import logging
from contextlib import ExitStack
from time import monotonic

from rich.progress import Progress

from ...common.progress import create_progress_display
from ..training.callbacks import Callback, TrainerState

logger = logging.getLogger(__name__)

LOG_INTERVAL_SECONDS = 60


class ProgressCallback(Callback):
    """Shows a progress bar with the loss and the validation score.

    Outside a terminal or a notebook, it logs a line once a minute instead.

    Args:
        display: A running display to add the bar to. By default, the callback starts its own.
        criterion: The selection criterion whose score is shown. By default, the first.
    """

    def __init__(
        self,
        description: str = "Training",
        display: Progress | None = None,
        criterion: str | None = None,
    ) -> None:
        self.description, self.criterion = description, criterion
        self._shared_display, self._cleanup = display, ExitStack()

    def on_train_begin(self, state: TrainerState) -> None:
        self._display = self._shared_display or self._cleanup.enter_context(
            create_progress_display()
        )
        self._task = self._display.add_task(
            self.description, completed=state.step_count, total=state.max_steps, status=""
        )
        self._cleanup.callback(self._display.remove_task, self._task)
        self._last_log_time = monotonic()

    def on_step_end(self, state: TrainerState) -> None:
        status = self._format_status(state)
        self._display.update(self._task, completed=state.step_count, status=status)
        if self._display.disable and monotonic() - self._last_log_time >= LOG_INTERVAL_SECONDS:
            counts = state.step_count, state.max_steps
            logger.info("%s: step %d of %d, %s.", self.description, *counts, status)
            self._last_log_time = monotonic()

    def on_train_end(self, state: TrainerState) -> None:
        self._cleanup.close()

    def _format_status(self, state: TrainerState) -> str:
        score = state.scores.get(self.criterion or next(iter(state.scores), ""))
        values = {"loss": state.loss, "validation": score}
        texts = [f"{name} {value:.4f}" for name, value in values.items() if value is not None]
        return ", ".join(texts)
