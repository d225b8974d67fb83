"""A finished training with its selected checkpoints, and its form in the training cache."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict

from ...common.arrays import FloatArray
from ...splits.indexing import IdIndex
from ...splits.training_data import TrainingData
from ..base import Model, State, TrainedModel
from ..scorers import Scorer
from ..training.checkpoints import flatten_states, unflatten_states

PROBE_USER_COUNT, PROBE_ITEM_COUNT = 4, 1024


class CheckpointRecord(BaseModel):
    """The checkpoint that one selection criterion selected."""

    step: int
    score: float | None = None
    """The validation score. None for a closed-form model, and for the criterion "last"."""
    is_improving: bool = False


class TrainingRecord(BaseModel):
    """The measurements of a training."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    step_count: int
    max_steps: int
    seconds: float
    validation_seconds: float
    curve: list[dict[str, Any]]
    checkpoints: dict[str, CheckpointRecord]
    """By selection criterion."""
    diagnostics: dict[int, dict[str, float]] = {}
    """By the step of a checkpoint."""
    parameter_count: int
    peak_memory_bytes: int
    peak_device_memory_bytes: int | None


@dataclass(frozen=True, eq=False)
class Training:
    """A fitted model without a score adjustment."""

    model: Model
    id_index: IdIndex
    record: TrainingRecord
    states: dict[int, State]
    """The weights of each checkpoint, by step. A closed-form model has its only state loaded."""

    def load_checkpoint(self, step: int) -> None:
        """Set the model's weights to those of the checkpoint at `step`."""
        if self.states:
            self.model.load_state(self.states[step])


def has_storable_weights(model: Model, max_closed_form_bytes: float) -> bool:
    """Return whether the weights of `model` are stored, instead of being solved again."""
    byte_count = sum(tensor.nbytes for tensor in model.state_dict().values())
    return isinstance(model, TrainedModel) or 0 < byte_count <= max_closed_form_bytes


def serialize_training(training: Training) -> bytes:
    """Return a safetensors file with the record, the checkpoints and a sample of scores."""
    states = training.states or {0: training.model.state_dict()}
    tensors = flatten_states({str(step): state for step, state in states.items()})
    record = bytearray(training.record.model_dump_json().encode())
    tensors["record"] = torch.frombuffer(record, dtype=torch.uint8)
    tensors["probe"] = torch.from_numpy(_compute_last_probe(training))
    return safetensors.torch.save(tensors)


def deserialize_training(content: bytes, model: Model, id_index: IdIndex) -> Training:
    """Load the result of `serialize_training` into the newly built `model`.

    Raises:
        ValueError: The loaded model does not reproduce the stored scores. That happens if a model
            keeps fitted state outside its parameters and buffers.
    """
    tensors = safetensors.torch.load(content)
    record = TrainingRecord.model_validate_json(tensors.pop("record").numpy().tobytes())
    expected = tensors.pop("probe").numpy()
    states: dict[int, Any] = {checkpoint.step: {} for checkpoint in record.checkpoints.values()}
    for step, state in unflatten_states(tensors).items():
        states[int(step)].update(state)
    if not isinstance(model, TrainedModel):
        model.load_state(states.pop(0))
    training = Training(model, id_index, record, states)
    if not has_equal_scores(_compute_last_probe(training), expected, tolerance=1e-5):
        raise ValueError("the stored weights do not reproduce the stored scores")
    return training


def compute_probe_scores(scorer: Scorer, data: TrainingData) -> FloatArray:
    """Return a fixed sample of scores, by which a loaded model is compared with the stored one."""
    users = np.flatnonzero(data.user_degrees)
    sample = users[:: ceil(len(users) / PROBE_USER_COUNT)]
    return np.asarray(scorer(sample), float)[:, :: ceil(data.n_items / PROBE_ITEM_COUNT)].flatten()


def has_equal_scores(actual: FloatArray, expected: FloatArray, tolerance: float) -> bool:
    """Return whether the scores differ by at most `tolerance` times the largest finite score."""
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(actual, expected, rtol=0, atol=tolerance * scale)


def _compute_last_probe(training: Training) -> FloatArray:
    training.load_checkpoint(max(training.states, default=0))
    return compute_probe_scores(training.model.create_scorer(0.0), training.model.data)
