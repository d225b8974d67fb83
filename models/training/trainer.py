"""The training loop of all models. It sees validation data only through a scoring function."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import cos, pi
from pathlib import Path
from time import perf_counter

import torch
from torch import Tensor

from ...common.memory import get_available_memory
from ..backends.dispatch import get_backend
from ..backends.process import retain_freed_memory
from ..backends.runtime import use_seed
from ..base import Model, Stage, TrainedModel
from ..config import TrainingSettings
from .batch import Step
from .callbacks import Callback, TrainerState
from .checkpoints import CheckpointCallback
from .result import Checkpoint, TrainingResult
from .validation import (
    EarlyStoppingCallback,
    Validate,
    ValidationCallback,
    compute_validation_scores,
    schedule_validations,
)

SECONDS_BETWEEN_SAVES = 60.0
TEMPORARY_MEMORY_RATIO = 128
"""An upper estimate of a step's temporary memory, as a multiple of the size of the parameters."""


def fit_model(
    model: Model,
    validate: Validate | None = None,
    *,
    checkpoint_path: Path | None = None,
    callbacks: Sequence[Callback] = (),
    stop_step: int | None = None,
) -> TrainingResult:
    """Fit `model` in place, and return the best checkpoint of each selection criterion.

    Args:
        model: A closed-form or trained model. It is left with the weights of the last step.
        validate: Maps a scorer to a finite score for each criterion, where higher is better.
            Without it, there is no early stopping and no best checkpoint.
        checkpoint_path: A file that is rewritten periodically. If it exists, training resumes.
        callbacks: Observers of the training, which are called in this order.
        stop_step: Stop after this many steps. The schedule remains that of `max_steps`.

    Raises:
        FloatingPointError: If a loss or a validation score is NaN or infinite.
    """
    start_time = perf_counter()
    with use_seed(model.context.seed, "solve"), torch.no_grad():
        model.solve()
    if not isinstance(model, TrainedModel):
        return _validate_closed_form(model, validate, perf_counter() - start_time)
    solve_seconds = perf_counter() - start_time
    trainer = Trainer(model)
    trainer.state.result.seconds = solve_seconds
    callbacks = trainer.create_callbacks(validate, checkpoint_path, callbacks)
    with retain_freed_memory(_estimate_temporary_memory(model)):
        return trainer.run_steps(callbacks, stop_step)


def _estimate_temporary_memory(model: Model) -> int:
    host_bytes = sum(parameter.nbytes for parameter in model.parameters() if parameter.is_cpu)
    # Reserved heap counts towards an address-space limit, and validation's threads cannot use it.
    return min(TEMPORARY_MEMORY_RATIO * host_bytes, get_available_memory() // 4)


def _validate_closed_form(
    model: Model, validate: Validate | None, solve_seconds: float
) -> TrainingResult:
    start_time = perf_counter()
    scores = compute_validation_scores(model, validate) if validate else {}
    validation_seconds = perf_counter() - start_time
    return TrainingResult(
        seconds=solve_seconds + validation_seconds,
        validation_seconds=validation_seconds,
        best_checkpoints={
            criterion: Checkpoint(0, score, model.state_dict())
            for criterion, score in scores.items()
        },
    )


def compute_schedule_factor(config: TrainingSettings, progress: float) -> float:
    """Return the learning rate as a fraction of its peak, at a `progress` from 0 to 1."""
    if config.schedule == "exponential":
        return float(config.final_lr**progress)
    decay = 1 - progress if config.schedule == "linear" else (1 + cos(pi * progress)) / 2
    return config.final_lr + (1 - config.final_lr) * decay


def create_optimizer(model: TrainedModel, max_steps: int) -> torch.optim.Adam:
    """Return Adam with one parameter group for the embeddings and one for the other parameters."""
    config, data = model.config, model.data
    embeddings = set(model.get_embedding_parameters())
    peak_lr = config.get_learning_rate(len(data.users), max_steps)
    groups = [
        {"params": [p for p in model.parameters() if p in embeddings], "peak_lr": peak_lr},
        {
            "params": [p for p in model.parameters() if p not in embeddings],
            "peak_lr": peak_lr * config.network_lr,
        },
    ]
    epsilon = config.epsilon + config.damping / (data.n_users + data.n_items)
    return torch.optim.Adam(groups, betas=(config.beta1, config.beta2), eps=epsilon, fused=True)


class Trainer:
    """Runs the stages of a model with one optimizer."""

    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        self.max_steps = model.config.epochs * model.sampler.steps_per_epoch
        self.stages = {stage: self._get_step_range(stage) for stage in model.stages()}
        self.optimizer = create_optimizer(model, self.max_steps)
        self.state = TrainerState(model, TrainingResult(self.max_steps))

    def create_callbacks(
        self, validate: Validate | None, checkpoint_path: Path | None, observers: Sequence[Callback]
    ) -> list[Callback]:
        """Return the built-in callbacks, followed by `observers`."""
        last_stage_start = max(steps.start for steps in self.stages.values())
        steps = schedule_validations(self.model.config, self.max_steps, last_stage_start)
        listeners = [EarlyStoppingCallback(), *observers]
        callbacks: list[Callback] = [ValidationCallback(validate, steps, listeners)]
        if checkpoint_path:
            callbacks += [
                CheckpointCallback(checkpoint_path, self.optimizer, SECONDS_BETWEEN_SAVES)
            ]
        return [*callbacks, *listeners]

    def run_steps(self, callbacks: Sequence[Callback], stop_step: int | None) -> TrainingResult:
        """Train until `max_steps`, `stop_step` or an early stop, whichever comes first."""
        state, last_step = self.state, min(self.max_steps, stop_step or self.max_steps)
        read_interval = get_backend(self.model.context.device).loss_read_interval
        with ExitStack() as stack:
            for callback in callbacks:
                callback.on_train_begin(state)
                stack.callback(callback.on_train_end, state)
            result = state.result
            start_time = perf_counter() - result.seconds
            while result.step_count < last_step and not result.has_stopped_early:
                state.pending_losses.append(self.run_step(result.step_count))
                result.step_count += 1
                if len(state.pending_losses) >= read_interval or result.step_count == last_step:
                    state.read_losses()
                result.seconds = perf_counter() - start_time
                for callback in callbacks:
                    callback.on_step_end(state)
            state.is_complete = True
        return result

    def run_step(self, index: int) -> Tensor:
        """Update each stage that is active at step `index`, and return the sum of their losses."""
        step = Step(index, index // self.model.sampler.steps_per_epoch, index / self.max_steps)
        loss = torch.zeros((), dtype=torch.float64, device=self.model.context.device)
        self.model.train()
        with use_seed(self.model.context.seed, "step", index):
            for stage, steps in self.stages.items():
                if index in steps:
                    loss += self.update_stage(stage, step, (index - steps.start) / len(steps))
        return loss

    def update_stage(self, stage: Stage, step: Step, progress: float) -> Tensor:
        """Apply one gradient step to the parameters of `stage`, and return its scalar loss."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * compute_schedule_factor(self.model.config, progress)
        self.state.learning_rate = self.optimizer.param_groups[0]["lr"]
        # Adam skips parameters with no gradient, so momentum cannot move another stage's.
        self.optimizer.zero_grad()
        loss = stage.loss(stage.sampler(step))
        trainable = [parameter for parameter in stage.parameters if parameter.requires_grad]
        loss.backward(inputs=trainable)
        for parameter in trainable:
            if parameter.grad is not None:
                parameter.grad = parameter.grad.to_dense()
        self.optimizer.step()
        return loss.detach().reshape(())

    def _get_step_range(self, stage: Stage) -> range:
        start, stop = (int(fraction * self.max_steps) for fraction in stage.span)
        return range(start, max(stop, start + 1))
