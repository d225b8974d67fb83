"""The callbacks that validate a model, keep its best checkpoints and stop its training early."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, isfinite
from time import perf_counter

from ..base import Model
from ..config import TrainingSettings
from ..scorers import Scorer
from .callbacks import Callback, TrainerState
from .checkpoints import copy_state
from .result import Checkpoint, TrainingResult

Validate = Callable[[Scorer], Mapping[str, float]]
"""Returns a finite score for each selection criterion. Higher is better."""

FINAL_FRACTION, MIN_RELATIVE_GAIN = 0.2, 0.02
"""A training is still improving if its score gained 2% during the last 20% of its steps."""


def compute_validation_scores(model: Model, validate: Validate) -> dict[str, float]:
    """Return each criterion's score of the current weights, without any score adjustment.

    Raises:
        FloatingPointError: If a score is NaN or infinite.
    """
    scores = validate(model.create_scorer(0.0))
    for criterion, score in scores.items():
        if not isfinite(score):
            raise FloatingPointError(
                f"The validation score of {criterion!r} is {score}; expected a finite number."
            )
    return {criterion: float(score) for criterion, score in scores.items()}


def schedule_validations(config: TrainingSettings, max_steps: int, first_step: int) -> set[int]:
    """Return the step counts after which to validate. All exceed `first_step`.

    They are denser at the beginning, where the scores of small datasets peak.
    """
    start = max(first_step, min(int(config.unvalidated_fraction * max_steps), max_steps - 1))
    fractions = ((index / config.checks) ** 1.5 for index in range(1, config.checks + 1))
    return {start + ceil((max_steps - start) * fraction) for fraction in fractions}


class ValidationCallback(Callback):
    """Extends the learning curve at the given `steps`, and reports each validation to `listeners`.

    Without `validate`, the curve has losses only.
    """

    def __init__(
        self, validate: Validate | None, steps: set[int], listeners: Sequence[Callback]
    ) -> None:
        self.validate, self.steps, self.listeners = validate, steps, listeners

    def on_step_end(self, state: TrainerState) -> None:
        if state.step_count not in self.steps:
            return
        result, start_time = state.result, perf_counter()
        state.read_losses()
        assert state.loss is not None
        if self.validate:
            validation_start_time = perf_counter()
            state.scores = compute_validation_scores(state.model, self.validate)
            result.validation_seconds += perf_counter() - validation_start_time
        result.seconds += perf_counter() - start_time
        result.curve.append(
            {
                "step": state.step_count,
                "seconds": result.seconds,
                "loss": state.loss,
                "scores": dict(state.scores),
            }
        )
        for listener in self.listeners if self.validate else ():
            listener.on_validation_end(state)


class EarlyStoppingCallback(Callback):
    """Keeps each criterion's best checkpoint, until `patience * max_steps` steps bring no gain."""

    def on_validation_end(self, state: TrainerState) -> None:
        result, weights = state.result, None
        for criterion, score in state.scores.items():
            if criterion in result.early_stopped:
                continue
            best = result.best_checkpoints.get(criterion)
            if best is None or score > best.score:
                weights = weights or copy_state(state.model.state_dict())
                result.best_checkpoints[criterion] = Checkpoint(
                    state.step_count, score, weights, _is_improving(result, criterion, score)
                )
            elif state.step_count - best.step >= state.model.config.patience * state.max_steps:
                result.early_stopped.append(criterion)


def _is_improving(result: TrainingResult, criterion: str, score: float) -> bool:
    last_step = (1 - FINAL_FRACTION) * result.max_steps
    earlier = (point["scores"][criterion] for point in result.curve if point["step"] <= last_step)
    return result.step_count == result.max_steps and all(
        score - previous > MIN_RELATIVE_GAIN * abs(previous) for previous in earlier
    )
