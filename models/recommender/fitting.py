"""Training of a model under several selection criteria, with an optional refit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import ceil, isfinite
from pathlib import Path

import pandas as pd
import torch

from ...common.memory import PeakMemoryMonitor
from ...common.tracebacks import describe_error
from ...metrics.debiased import compute_group_auc
from ...metrics.registry import ValidationMetric
from ...splits.indexing import IdIndex, build_training_data
from ..base import Model, State, TrainedModel
from ..ranking import ExclusionMask
from ..spec import ModelSpec
from ..training.callbacks import Callback
from ..training.checkpoints import copy_state
from ..training.trainer import fit_model
from .ground_truth import build_exclusion_mask
from .inputs import FitInputs
from .training import CheckpointRecord, Training, TrainingRecord, deserialize_training
from .validation import Validator

logger = logging.getLogger(__name__)

STAGES = ("fit", "refit")


@dataclass(eq=False)
class ModelFitter:
    """Runs each stage of a training at most once, for all the recommenders that share it."""

    spec: ModelSpec
    """A specification without a score adjustment."""
    inputs: FitInputs
    validation_metric: ValidationMetric
    seed: int
    engine: str
    device: str
    threads: int
    callbacks: Mapping[str, Sequence[Callback]] = field(default_factory=dict)
    """By stage."""
    checkpoint_directory: Path | None = None
    cached_stages: Mapping[str, bytes] = field(default_factory=dict)
    """Serialized trainings by stage, which are loaded instead of trained."""
    trained_stages: dict[str, Training] = field(default_factory=dict, init=False)
    """The stages that this object had to train."""
    _validators: dict[int, Validator] = field(default_factory=dict, init=False)

    @cached_property
    def validated_training(self) -> Training:
        """The training on `inputs.train`, whose checkpoints are selected on validation data."""
        return self._load_or_train("fit", self.inputs)

    @cached_property
    def final_training(self) -> Training:
        """The refit if `inputs` has one, and otherwise `validated_training`."""
        validated = self.validated_training
        if self.inputs.refit_train is None:
            return validated
        (checkpoint,) = validated.record.checkpoints.values()
        epochs = Fraction(checkpoint.step, _get_steps_per_epoch(validated.model))
        inputs = replace(self.inputs, train=self.inputs.refit_train, validations={})
        return self._load_or_train("refit", inputs, epochs)

    @cached_property
    def mask(self) -> ExclusionMask:
        """The items that the final model must not recommend."""
        id_index = self.final_training.id_index
        return build_exclusion_mask(id_index, self.inputs.seen, self.inputs.candidates)

    def get_validator(self, id_index: IdIndex, seed: int) -> Validator:
        """Return the validator of `validated_training` that breaks ties by `seed`."""
        if seed not in self._validators:
            validator = Validator(self.inputs, id_index, self.validation_metric, seed, self.threads)
            self._validators = {seed: validator}
        return self._validators[seed]

    def _load_or_train(
        self, stage: str, inputs: FitInputs, epochs: Fraction | None = None
    ) -> Training:
        data, id_index = build_training_data(inputs.train, inputs.side)

        def build_model() -> Model:
            return self.spec.build_model(data, self.seed, self.engine, self.device)

        if content := self.cached_stages.get(stage):
            try:
                return deserialize_training(content, build_model(), id_index)
            except Exception as error:  # A plug-in's code runs here, and may raise anything.
                message = "The stored training of %s is unusable (%s), so it is repeated."
                logger.warning(message, self.spec.name, describe_error(error))
        is_cuda = self.device != "cpu" and torch.cuda.is_available()
        if is_cuda:
            torch.cuda.reset_peak_memory_stats(self.device)
        with PeakMemoryMonitor() as monitor:
            model = build_model()
            is_validated = bool(inputs.validations) and isinstance(model, TrainedModel)
            directory = self.checkpoint_directory
            result = fit_model(
                model,
                self.get_validator(id_index, self.seed) if is_validated else None,
                checkpoint_path=directory / f"{stage}.safetensors" if directory else None,
                callbacks=self.callbacks.get(stage, ()),
                stop_step=ceil(epochs * _get_steps_per_epoch(model)) if epochs else None,
            )
        last_checkpoint = CheckpointRecord(step=result.step_count)
        checkpoints = dict.fromkeys(inputs.validations or ["last"], last_checkpoint)
        states: dict[int, State] = {}
        for criterion, best in result.best_checkpoints.items():
            states[best.step] = best.state
            checkpoints[criterion] = CheckpointRecord(
                step=best.step, score=best.score, is_improving=best.is_improving
            )
        if isinstance(model, TrainedModel) and not states:
            states[result.step_count] = copy_state(model.state_dict())
        record = TrainingRecord(
            step_count=result.step_count,
            max_steps=result.max_steps,
            seconds=result.seconds,
            validation_seconds=result.validation_seconds,
            curve=[dict(point) for point in result.curve],
            checkpoints=checkpoints,
            parameter_count=_count_parameters(model),
            peak_memory_bytes=monitor.peak_bytes,
            peak_device_memory_bytes=(
                torch.cuda.max_memory_allocated(self.device) if is_cuda else None
            ),
        )
        self.trained_stages[stage] = training = Training(model, id_index, record, states)
        for step in states or [0]:
            training.load_checkpoint(step)
            record.diagnostics[step] = _compute_diagnostics(model, id_index)
        return training


def _get_steps_per_epoch(model: Model) -> int:
    return model.sampler.steps_per_epoch if isinstance(model, TrainedModel) else 1


def _count_parameters(model: Model) -> int:
    """Count the trained parameters, or the floating-point values that a closed form fitted."""
    tensors = model.parameters() if isinstance(model, TrainedModel) else model.state_dict().values()
    return sum(tensor.numel() for tensor in tensors if tensor.is_floating_point())


def _compute_diagnostics(model: Model, id_index: IdIndex) -> dict[str, float]:
    diagnostics = dict(model.eval().diagnostics())
    weights, is_noise = model.get_link_weights(), id_index.is_noise_link
    if weights is not None and is_noise is not None and len(is_noise):
        links = pd.DataFrame({"weight": weights, "is_true": ~is_noise, "group": 0})
        auc = compute_group_auc(links["weight"], links["is_true"], links["group"])
        diagnostics["link_auc"] = auc.item()
    return {name: float(value) for name, value in diagnostics.items() if isfinite(value)}
