"""The result of a training: its learning curve and its best checkpoints."""

from dataclasses import dataclass, field
from typing import TypedDict

from ..base import State


class CurvePoint(TypedDict):
    """The state of a training at a validation step."""

    step: int
    seconds: float
    loss: float
    scores: dict[str, float]
    """The validation score of each selection criterion. Empty without validation data."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The model's state after `step` steps, and its validation score."""

    step: int
    score: float
    state: State
    is_improving: bool = False
    """Whether the training reached `max_steps` while this score was clearly increasing."""


@dataclass(eq=False)
class TrainingResult:
    """What `fit_model` returns. A closed-form model has no steps and no curve."""

    max_steps: int = 0
    step_count: int = 0
    seconds: float = 0.0
    """The wall time of `solve`, the steps and the validations."""
    validation_seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)
    best_checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    """The checkpoint with the highest validation score, by selection criterion."""
    early_stopped: list[str] = field(default_factory=list)
    """The criteria that stopped early. Their checkpoints are final, even if training continues."""

    @property
    def has_stopped_early(self) -> bool:
        """Whether every selection criterion has stopped early."""
        return 0 < len(self.early_stopped) == len(self.best_checkpoints)
