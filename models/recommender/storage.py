"""A fitted recommender as JSON, Parquet and safetensors files. Nothing is a pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
from scipy.sparse import csr_array

from ...common.errors import DamagedFileError, ShiftrecError
from ...common.io import encode_json
from ...common.layout import MODEL_SUBDIRECTORY, RUN_FILE, ResultsLayout
from ...common.records import Record, RunRecord, StudyIndex
from ...splits.indexing import IdIndex
from ...splits.training_data import KnowledgeGraph, TrainingData
from ..base import Model
from ..config import Recipe
from ..ranking import ExclusionMask
from ..scorers import Scorer
from ..spec import ModelSpec
from ..training.checkpoints import copy_state
from ..training.trainer import fit_model
from .training import compute_probe_scores, has_equal_scores, has_storable_weights

RECORD_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"


class ModelRecord(Record):
    """The content of model.json."""

    name: str
    needs_source: bool
    """Whether the model has a plug-in that `name` alone does not locate."""
    recipe: Recipe
    settings: dict[str, Any]
    seed: int
    strength: float | None
    has_weights: bool
    """If False, the model is closed-form, and loading solves it again."""
    tables: list[str]
    knowledge_sizes: tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model at its selected checkpoint, with all that retrieval needs."""

    spec: ModelSpec
    seed: int
    model: Model
    """The model without the score adjustment of `spec`."""
    id_index: IdIndex
    mask: ExclusionMask
    strength: float | None

    @cached_property
    def scorer(self) -> Scorer:
        with self.spec.attach_score_adjustment(self.model, self.seed):
            return self.model.create_scorer(self.strength)


def serialize_model(fitted: FittedModel, max_closed_form_bytes: float) -> dict[str, bytes]:
    """Return the content of each file of a model's directory, by name."""
    data, graph, spec = fitted.model.data, fitted.model.data.knowledge, fitted.spec
    seen_users, seen_items = fitted.mask.seen.nonzero()
    tables: dict[str, Any] = {
        "users": {"user": fitted.id_index.user_ids},
        "items": {"item": fitted.id_index.item_ids, "excluded": fitted.mask.excluded_items},
        "training": {"user": data.users, "item": data.items, "time": data.times},
        "seen": {"user": seen_users, "item": seen_items},
        "probe": {"score": compute_probe_scores(fitted.scorer, data)},
    }
    if data.social is not None:
        tables["social"] = {"user": data.social[0], "friend": data.social[1]}
    if graph is not None:
        tables["knowledge"] = {
            "head": graph.heads,
            "relation": graph.relations,
            "tail": graph.tails,
        }
    if data.item_features is not None:
        tables["item_features"] = data.item_features
    record = ModelRecord(
        name=spec.name,
        needs_source=not all(resolved.is_registered for resolved in spec.classes),
        recipe=spec.recipe,
        settings=spec.settings,
        seed=fitted.seed,
        strength=fitted.strength,
        has_weights=has_storable_weights(fitted.model, max_closed_form_bytes),
        tables=list(tables),
        knowledge_sizes=(graph.n_entities, graph.n_relations) if graph else None,
    )
    files = {
        f"{name}.parquet": pd.DataFrame(columns).to_parquet(index=False, compression="zstd")
        for name, columns in tables.items()
    }
    files[RECORD_FILE] = encode_json(record.model_dump())
    if record.has_weights:
        files[WEIGHTS_FILE] = safetensors.torch.save(copy_state(fitted.model.state_dict()))
    return files


def read_model(
    directory: Path, record: ModelRecord, spec: ModelSpec, engine: str, device: str
) -> FittedModel:
    """Build the model of `spec` on the stored training data, and load or solve its weights."""
    try:
        tables = {name: pd.read_parquet(directory / f"{name}.parquet") for name in record.tables}
        state = safetensors.torch.load_file(directory / WEIGHTS_FILE) if record.has_weights else {}
        data, id_index, mask = _parse_tables(record, tables)
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise DamagedFileError(
            f"The model in {directory} is damaged: {error}. Restore it, or fit the model again."
        ) from error
    model = spec.remove_score_adjustment().build_model(data, record.seed, engine, device)
    if record.has_weights:
        try:
            model.load_state(state)
        except RuntimeError as error:
            raise ShiftrecError(
                f"The weights in {directory} do not fit the model: {error}"
            ) from error
    else:
        fit_model(model)
    fitted = FittedModel(spec, record.seed, model, id_index, mask, record.strength)
    # The tolerance admits the rounding errors of another device or thread count.
    if "probe" in tables and not has_equal_scores(
        compute_probe_scores(fitted.scorer, data), tables["probe"]["score"].to_numpy(), 1e-3
    ):
        raise ShiftrecError(
            f"The model in {directory} no longer gives the scores that it was saved with. Its code "
            "has changed, or it keeps fitted state outside its parameters and buffers."
        )
    return fitted


def find_model_directory(path: Path, filters: Mapping[str, object]) -> Path:
    """Return the directory of a saved model, of a run's model, or of the one run that matches.

    Args:
        filters: The values, or None for any, that the run must have in a results directory.
    """
    if (layout := ResultsLayout(path)).index_path.is_file():
        path = _find_run(
            layout, {key: value for key, value in filters.items() if value is not None}
        )
    if (path / RUN_FILE).is_file():
        if not (path / MODEL_SUBDIRECTORY).is_dir():
            raise ShiftrecError(
                f"The run {path} kept no weights. Remove that directory, and repeat its study with "
                "`keep_weights=True`."
            )
        return path / MODEL_SUBDIRECTORY
    if not (path / RECORD_FILE).is_file():
        raise ShiftrecError(f"{path} is not a saved model, a run or a results directory.")
    return path


def _find_run(layout: ResultsLayout, filters: Mapping[str, object]) -> Path:
    names = StudyIndex.read_file(layout.index_path).runs
    records = {name: RunRecord.read_file(layout.runs_directory / name / RUN_FILE) for name in names}
    matches = [
        name
        for name, record in records.items()
        if all(getattr(record, key) == value for key, value in filters.items())
    ]
    if len(matches) != 1:
        raise ShiftrecError(
            f"{len(matches)} runs in {layout.root} match the arguments; expected 1. Pass "
            "`model`, `dataset`, `shift`, `seed` or `selection`, or name one run's directory: "
            f"{', '.join(matches or names)}."
        )
    return layout.runs_directory / matches[0]


def _parse_tables(
    record: ModelRecord, tables: Mapping[str, pd.DataFrame]
) -> tuple[TrainingData, IdIndex, ExclusionMask]:
    def get_indices(table: str, *columns: str) -> np.ndarray:
        return np.stack([tables[table][column].to_numpy(np.int64) for column in columns])

    id_index = IdIndex(pd.Index(tables["users"]["user"]), pd.Index(tables["items"]["item"]))
    shape = len(id_index.user_ids), len(id_index.item_ids)
    (users, items), seen_pairs = (
        get_indices(name, "user", "item") for name in ("training", "seen")
    )
    # These constructors check the indices, which compiled loops later use without bounds checks.
    _, seen = (
        csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
        for rows, columns in ((users, items), seen_pairs)
    )
    knowledge, times = None, tables["training"]["time"]
    if record.knowledge_sizes:
        heads, relations, tails = get_indices("knowledge", "head", "relation", "tail")
        knowledge = KnowledgeGraph(heads, relations, tails, *record.knowledge_sizes)
    data = TrainingData(
        *shape,
        users,
        items,
        times=times.to_numpy(float) if times.notna().all() else None,
        social=get_indices("social", "user", "friend") if "social" in tables else None,
        knowledge=knowledge,
        item_features=tables.get("item_features"),
    )
    return (
        data,
        id_index,
        ExclusionMask(seen, tables["items"]["excluded"].to_numpy(bool, copy=True)),
    )
