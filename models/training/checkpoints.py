"""The checkpoint file from which an interrupted training resumes."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ...common.io import write_atomically
from ..base import State
from .callbacks import Callback, TrainerState
from .result import Checkpoint, TrainingResult

logger = logging.getLogger(__name__)

METADATA_KEY = "training_result"


def copy_state(state: State) -> dict[str, Tensor]:
    """Return a contiguous copy of `state` in host memory."""
    return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in state.items()}


def flatten_states(sections: Mapping[str, State]) -> dict[str, Tensor]:
    """Return a host copy of all tensors, under the keys "section/name"."""
    return copy_state(
        {
            f"{section}/{name}": tensor
            for section, state in sections.items()
            for name, tensor in state.items()
        }
    )


def unflatten_states(tensors: State) -> Mapping[str, State]:
    """Return the inverse of `flatten_states`. A missing section reads as empty."""
    sections: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        section, name = key.split("/", 1)
        sections[section][name] = tensor
    return sections


class CheckpointCallback(Callback):
    """Resumes a training from the file `path`, and rewrites that file every `interval_seconds`.

    A file that is damaged or does not match the model restarts the training, with a warning.
    """

    def __init__(
        self, path: Path, optimizer: torch.optim.Optimizer, interval_seconds: float
    ) -> None:
        self.path, self.optimizer, self.interval_seconds = path, optimizer, interval_seconds

    def on_train_begin(self, state: TrainerState) -> None:
        if self.path.exists():
            self._restore_training(state)
        self.last_save_time = perf_counter()

    def on_step_end(self, state: TrainerState) -> None:
        if perf_counter() - self.last_save_time >= self.interval_seconds:
            state.read_losses()
            self._save_training(state)
            self.last_save_time = perf_counter()

    def _save_training(self, state: TrainerState) -> None:
        sections: dict[str, State] = {"model": state.model.state_dict()}
        for name, parameter in state.model.named_parameters():
            sections[f"optimizer {name}"] = self.optimizer.state.get(parameter, {})
        for checkpoint in state.result.best_checkpoints.values():
            sections[f"step {checkpoint.step}"] = checkpoint.state
        _write_checkpoint_file(self.path, state.result, sections)

    def _restore_training(self, state: TrainerState) -> None:
        try:
            result, sections = _read_checkpoint_file(self.path)
            _check_compatibility(state, result, sections["model"])
        except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
            logger.warning(
                "The checkpoint %s is damaged or incompatible (%r), so training restarts.",
                self.path,
                error,
            )
            return
        state.model.load_state(sections["model"])
        names = {parameter: name for name, parameter in state.model.named_parameters()}
        parameters = (p for group in self.optimizer.param_groups for p in group["params"])
        moments = {
            index: parameter_moments
            for index, parameter in enumerate(parameters)
            if (parameter_moments := sections[f"optimizer {names[parameter]}"])
        }
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
        state.result = result
        if result.curve:
            state.scores = result.curve[-1]["scores"]


def _write_checkpoint_file(
    path: Path, result: TrainingResult, sections: Mapping[str, State]
) -> None:
    checkpoints = {
        criterion: vars(replace(checkpoint, state={}))
        for criterion, checkpoint in result.best_checkpoints.items()
    }
    metadata = {METADATA_KEY: json.dumps({**vars(result), "best_checkpoints": checkpoints})}
    with write_atomically(path) as temporary_path:
        save_file(flatten_states(sections), temporary_path, metadata)


def _read_checkpoint_file(path: Path) -> tuple[TrainingResult, Mapping[str, State]]:
    """Return the result and the tensors by section. A missing section reads as empty."""
    with safe_open(path, "pt") as file:
        fields, keys = json.loads(file.metadata()[METADATA_KEY]), file.keys()
        sections = unflatten_states({key: file.get_tensor(key).clone() for key in keys})
    checkpoints = {
        criterion: Checkpoint(**{**stored, "state": sections[f"step {stored['step']}"]})
        for criterion, stored in fields["best_checkpoints"].items()
    }
    return TrainingResult(**{**fields, "best_checkpoints": checkpoints}), sections


def _check_compatibility(state: TrainerState, result: TrainingResult, weights: State) -> None:
    if result.max_steps != state.max_steps:
        raise ValueError(f"max_steps is {result.max_steps}; expected {state.max_steps}")
    stored, expected = (
        {(name, tensor.shape) for name, tensor in tensors.items()}
        for tensors in (weights, state.model.state_dict())
    )
    if names := sorted({name for name, _ in stored ^ expected}):
        raise ValueError(f"the tensors {names} differ from the model's in name or shape")
