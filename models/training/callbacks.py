"""The callback protocol of the trainer, and the state that callbacks receive."""

from dataclasses import dataclass, field
from math import isfinite

import torch
from torch import Tensor

from ..base import TrainedModel
from .result import TrainingResult


@dataclass(eq=False)
class TrainerState:
    """The progress of a training, which the trainer passes to each callback."""

    model: TrainedModel
    result: TrainingResult
    """The result so far."""
    loss: float | None = None
    """The latest training loss that was read from the device. A CPU reads it after every step."""
    learning_rate: float | None = None
    """The learning rate of the embeddings in the latest update."""
    scores: dict[str, float] = field(default_factory=dict)
    """The latest validation score of each selection criterion, such as "iid" or "ood@0.5"."""
    pending_losses: list[Tensor] = field(default_factory=list)
    """The losses of the steps since `loss` was read, which are still on the device."""
    is_complete: bool = False
    """Whether the training has ended without an exception."""

    @property
    def max_steps(self) -> int:
        return self.result.max_steps

    @property
    def step_count(self) -> int:
        """The number of completed steps, including those before a resumption."""
        return self.result.step_count

    def read_losses(self) -> None:
        """Wait for the device, and set `loss` to that of the latest step.

        Raises:
            FloatingPointError: If one of the `pending_losses` is NaN or infinite.
        """
        losses = torch.stack(self.pending_losses).tolist() if self.pending_losses else []
        self.pending_losses.clear()
        for step, loss in enumerate(losses, self.step_count - len(losses) + 1):
            if not isfinite(loss):
                raise FloatingPointError(f"The loss is {loss} at step {step}. Try a lower lr.")
            self.loss = loss


class Callback:
    """An observer of a training. A closed-form model has no steps, so it calls no callback."""

    def on_train_begin(self, state: TrainerState) -> None:
        """Run before the first step of a new or resumed training."""

    def on_step_end(self, state: TrainerState) -> None:
        """Run after each step, and after the step's validation if it has one."""

    def on_validation_end(self, state: TrainerState) -> None:
        """Run after each validation, with its result in `state.scores`."""

    def on_train_end(self, state: TrainerState) -> None:
        """Run after the last step, also if the training raises an exception."""
