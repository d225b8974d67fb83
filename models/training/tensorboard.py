"""A callback that writes TensorBoard event files."""

from pathlib import Path
from typing import Any

from ...common.extras import import_extra
from .callbacks import Callback, TrainerState

FLUSH_SECONDS = 10


class TensorBoardCallback(Callback):
    """Logs the scalars `train/loss`, `train/learning_rate` and `validation/CRITERION` by step.

    A resumed training replaces the events after its checkpoint, so each step appears once.

    Args:
        log_directory: The directory of the event files. If the callback observes further
            trainings, such as a refit, they go to its subdirectories `training-2`, `training-3`
            and so on.

    Raises:
        ShiftrecError: If the `tensorboard` extra is not installed.
    """

    def __init__(self, log_directory: str | Path) -> None:
        _import_summary_writer()
        self.log_directory = Path(log_directory).expanduser()
        self._completed_count = 0
        self._writer: Any = None

    def on_train_begin(self, state: TrainerState) -> None:
        subdirectory = f"training-{self._completed_count + 1}" if self._completed_count else ""
        self._writer = _import_summary_writer()(
            str(self.log_directory / subdirectory),
            purge_step=state.step_count + 1,
            flush_secs=FLUSH_SECONDS,
        )

    def on_step_end(self, state: TrainerState) -> None:
        if not state.pending_losses:
            self._writer.add_scalar("train/loss", state.loss, state.step_count)
        self._writer.add_scalar("train/learning_rate", state.learning_rate, state.step_count)

    def on_validation_end(self, state: TrainerState) -> None:
        for criterion, score in state.scores.items():
            self._writer.add_scalar(f"validation/{criterion}", score, state.step_count)
        self._writer.flush()

    def on_train_end(self, state: TrainerState) -> None:
        self._writer.close()
        self._writer = None
        self._completed_count += state.is_complete


def _import_summary_writer() -> Any:
    import_extra("tensorboard", "tensorboard", "TensorBoardCallback")
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter
