"""`Recommender`: any model, fitted on interactions and queried by their ids."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from ...common.arrays import IndexArray
from ...common.errors import ShiftrecError
from ...common.io import is_occupied, write_atomically
from ...common.records import DEFAULT_VALIDATION_METRIC, SelectionRecord
from ...common.registry import Reference
from ...metrics.registry import resolve_validation_metric
from ...splits import Dataset, Split, load_dataset
from ...splits.indexing import build_training_data
from ..backends.runtime import limit_threads
from ..base import Model, TrainedModel
from ..config import Recipe
from ..embedding import EmbeddingModel
from ..ranking import NO_ITEM, Ranker
from ..scorers import DeviceScorer, InnerProductScorer
from ..spec import ModelReference, ModelSpec, resolve_model_spec
from ..training.callbacks import Callback
from .fitting import STAGES, ModelFitter
from .inputs import FitInputs, build_dataset_inputs, build_split_inputs
from .selection import ModelSelector
from .storage import (
    RECORD_FILE,
    FittedModel,
    ModelRecord,
    find_model_directory,
    read_model,
    serialize_model,
)

Ids = str | int | Iterable[str | int]


class Recommender:
    """A model with the ids of its users and items.

    Args:
        model: A name such as "lightgcn+ips" or "mine.py:Mine", a class, or a tuple of a backbone
            and its components.
        settings: Overrides of the recipe, as in {"epochs": 200, "ips.power": 1.0}.
        validation_metric: The accuracy metric that selects the checkpoint, as in "recall@10".
        threads: The number of CPU threads. By default, torch's.
    """

    def __init__(
        self,
        model: ModelReference | ModelSpec = "lightgcn",
        *,
        settings: Mapping[str, Any] | None = None,
        recipe: Recipe = "fast",
        seed: int = 0,
        validation_metric: Reference = DEFAULT_VALIDATION_METRIC,
        engine: str = "auto",
        device: str = "cpu",
        threads: int | None = None,
    ) -> None:
        if seed < 0 or (threads is not None and threads < 1):
            raise ShiftrecError(
                f"Expected `seed` >= 0 and `threads` >= 1, not {seed} and {threads}."
            )
        spec = model if isinstance(model, ModelSpec) else resolve_model_spec(model, recipe)
        self.spec = spec.apply_settings(settings or {})
        self.validation_metric = resolve_validation_metric(validation_metric)
        self.seed, self.engine, self.device = int(seed), engine, device
        self.threads = threads or torch.get_num_threads()
        self._fitted: FittedModel | None = None

    def __repr__(self) -> str:
        state = "fitted" if self._fitted else "not fitted"
        return f"<Recommender {self.spec.name} seed={self.seed}, {state}>"

    @property
    def module(self) -> Model:
        """The fitted `torch.nn.Module`, without any score adjustment."""
        return self._get_fitted().model

    def fit(
        self,
        interactions: pd.DataFrame | Dataset | Split,
        selection: str = "iid",
        *,
        callbacks: Sequence[Callback] = (),
    ) -> Self:
        """Fit the model, and keep the checkpoint with the best validation score.

        Args:
            interactions: A `Split`, whose training and validation sets are used; or a frame or a
                `Dataset`, from which a tenth of each user's interactions is held out to validate.
            selection: "iid", "ood" (for a `Split`), or "last" to train on the validation set too.
            callbacks: Observers of the training, such as a `ProgressCallback`.
        """
        if not isinstance(callbacks, Sequence) or not all(
            isinstance(c, Callback) for c in callbacks
        ):
            raise ShiftrecError(
                f"`callbacks` must be a list of Callback instances, not {callbacks!r}."
            )
        inputs = self._build_inputs(interactions, selection)
        training_spec = self.spec.remove_score_adjustment()
        if self.spec.required_inputs != training_spec.required_inputs:
            data, _ = build_training_data(inputs.train, inputs.side)
            if reason := self.spec.describe_missing_inputs(data):
                raise ShiftrecError(reason)
        fitter = ModelFitter(
            training_spec,
            inputs,
            self.validation_metric,
            self.seed,
            self.engine,
            self.device,
            self.threads,
            callbacks=dict.fromkeys(STAGES, callbacks),
        )
        self.fit_from_selector(ModelSelector(self.spec, fitter, self.seed))
        return self

    def fit_from_selector(self, selector: ModelSelector) -> dict[str, SelectionRecord]:
        """Take the model of the selector's primary criterion, and return all its selections."""
        with limit_threads(self.threads):
            selections = selector.select_checkpoints()
            fitter, training = selector.fitter, selector.fitter.final_training
        primary = selections[fitter.inputs.primary_criterion]
        training.load_checkpoint(selector.get_final_step(primary.step))
        strength = selector.resolve_strength(primary.strength)
        self._fitted = FittedModel(
            self.spec, self.seed, training.model, training.id_index, fitter.mask, strength
        )
        return selections

    def recommend(self, users: Ids | None = None, k: int = 10) -> pd.DataFrame:
        """Return the top `k` items of each user, without their training and validation items.

        Args:
            users: One user id or several. By default, all users with a training interaction.
        Returns:
            A frame of `user`, `rank` (from 1), `item` and `score`, in the order of `users`. Ids are
            strings. A user with fewer than `k` unseen items has fewer rows.
        """
        if not isinstance(k, int | np.integer) or k < 1:
            raise ShiftrecError(f"`k` must be an integer of at least 1, not {k!r}.")
        fitted, indices = self._get_fitted(), pd.unique(self._encode_ids(users, "user"))
        ranker = Ranker(fitted.mask, min(k, fitted.model.data.n_items), self.seed, self.threads)
        lists, scores = ranker.retrieve_top_items(fitted.scorer, indices)
        rows, columns = np.nonzero(lists != NO_ITEM)
        return pd.DataFrame(
            {
                "user": fitted.id_index.user_ids.take(indices[rows]),
                "rank": columns + 1,
                "item": fitted.id_index.item_ids.take(lists[rows, columns]),
                "score": scores[rows, columns],
            }
        )

    def score_pairs(self, users: Ids, items: Ids) -> np.ndarray:
        """Return the score of each (user, item) pair, of shape (n_pairs,).

        `users` and `items` have equal lengths, or one of them is a single id.
        """
        indices = self._encode_ids(users, "user"), self._encode_ids(items, "item")
        lengths = tuple(map(len, indices))
        if lengths[0] != lengths[1] and 1 not in lengths:
            raise ShiftrecError(
                f"`users` and `items` have lengths {lengths}; expected equal lengths."
            )
        user_indices, item_indices = np.broadcast_arrays(*indices)
        fitted, order = self._get_fitted(), np.argsort(user_indices)
        pairs = user_indices[order], item_indices[order]
        ranker = Ranker(fitted.mask, 1, self.seed, self.threads)
        ranking = ranker.rank_items(fitted.scorer, np.unique(user_indices), pairs)
        return ranking.query_scores[order.argsort()]

    def get_user_embeddings(self, users: Ids | None = None) -> pd.DataFrame:
        """Return a frame of shape (n_users, dim), indexed by user id."""
        indices, ids = self._encode_ids(users, "user"), self._get_fitted().id_index.user_ids
        return pd.DataFrame(self._compute_embeddings()[0][indices], ids[indices].rename("user"))

    def get_item_embeddings(self, items: Ids | None = None) -> pd.DataFrame:
        """Return a frame of shape (n_items, dim), indexed by item id."""
        indices, ids = self._encode_ids(items, "item"), self._get_fitted().id_index.item_ids
        return pd.DataFrame(self._compute_embeddings()[1][indices], ids[indices].rename("item"))

    def save(self, path: str | Path) -> None:
        """Write the model atomically to the new or empty directory `path`."""
        if is_occupied(path := Path(path).expanduser().resolve()):
            raise ShiftrecError(f"{path} already has contents. Choose a new or empty directory.")
        files = self.serialize_files()
        with write_atomically(path) as directory:
            directory.mkdir()
            for name, content in files.items():
                (directory / name).write_bytes(content)

    def serialize_files(self, max_closed_form_bytes: float = np.inf) -> dict[str, bytes]:
        """Return the files that `save` writes, by name.

        The weights of a closed-form model are omitted if they exceed `max_closed_form_bytes`.
        """
        return serialize_model(self._get_fitted(), max_closed_form_bytes)

    @classmethod
    def load(
        cls,
        path: str | Path,
        model: ModelReference | None = None,
        *,
        dataset: str | None = None,
        shift: str | None = None,
        seed: int | None = None,
        selection: str | None = None,
        engine: str = "auto",
        device: str = "cpu",
        threads: int | None = None,
    ) -> Self:
        """Load a saved model, or a model of a finished study.

        Args:
            path: A directory that `save` wrote, a run's directory, or a results directory.
            model: A plug-in's file or class, since loading never executes code that `path` names.
                In a results directory, also a run's label.
            dataset, shift, seed, selection: Filters that identify one run in a results directory.
        """
        source = None if isinstance(model, str) and ".py:" not in model else model
        label = model if source is None else resolve_model_spec(source).name
        filters = {"dataset": dataset, "shift": shift, "seed": seed, "selection": selection}
        directory = find_model_directory(Path(path).expanduser(), {"model": label} | filters)
        record = ModelRecord.read_file(directory / RECORD_FILE)
        if source is None and (record.needs_source or ":" in record.name):
            raise ShiftrecError(
                f"{path} holds the plug-in {record.name!r}. Pass its file or class, as in "
                "`model='mine.py:Mine'`."
            )
        if source is not None and label != record.name:
            raise ShiftrecError(f"{path} holds {record.name!r}, but `model` is {label!r}.")
        self = cls(
            source or record.name,
            settings=record.settings,
            recipe=record.recipe,
            seed=record.seed,
            engine=engine,
            device=device,
            threads=threads,
        )
        with limit_threads(self.threads):
            self._fitted = read_model(directory, record, self.spec, engine, device)
        return self

    def _get_fitted(self) -> FittedModel:
        if self._fitted is None:
            raise ShiftrecError(
                "The recommender is not fitted. Call fit or Recommender.load first."
            )
        return self._fitted

    def _build_inputs(
        self, interactions: pd.DataFrame | Dataset | Split, selection: str
    ) -> FitInputs:
        if isinstance(interactions, Split):
            return build_split_inputs(interactions, (selection,))
        if not isinstance(interactions, pd.DataFrame | Dataset):
            raise ShiftrecError(
                f"`interactions` must be a frame, a Dataset or a Split, not {interactions!r:.60}. "
                "load_dataset reads a file or a catalogue name."
            )
        if selection not in ("iid", "last"):
            raise ShiftrecError(f"`selection={selection!r}` needs a Split; use 'iid' or 'last'.")
        dataset = interactions if isinstance(interactions, Dataset) else load_dataset(interactions)
        is_trained = issubclass(self.spec.classes[0].cls, TrainedModel)
        needs_validation = selection == "iid" and (is_trained or bool(self.spec.strengths))
        return build_dataset_inputs(dataset, needs_validation, self.seed)

    def _encode_ids(self, ids: Ids | None, role: str) -> IndexArray:
        """Return the indices of `ids`, or by default of all trained ids, sorted by id."""
        fitted = self._get_fitted()
        known_ids = getattr(fitted.id_index, f"{role}_ids")
        if ids is None:
            order = known_ids.argsort()
            return order[getattr(fitted.model.data, f"{role}_degrees")[order] > 0]
        requested = pd.Index(list(ids) if pd.api.types.is_list_like(ids) else [ids], dtype="str")  # type: ignore[arg-type]
        indices = known_ids.get_indexer(requested)
        if len(unknown_ids := requested[indices < 0].unique()):
            raise ShiftrecError(
                f"{len(unknown_ids):,} {role} id(s) have no training interaction, such as "
                f"{list(unknown_ids[:3])}. Known ids include {list(known_ids[:3])}."
            )
        return indices

    def _compute_embeddings(self) -> list[np.ndarray]:
        """Return the users' and the items' vectors, before any score adjustment."""
        model = self._get_fitted().model.eval()
        with torch.no_grad():
            if isinstance(scorer := model.plain_scorer(), InnerProductScorer):
                return [scorer.users, np.hstack(scorer.items).T]
            if isinstance(scorer, DeviceScorer) and scorer.embeddings:
                return [vectors.cpu().numpy() for vectors in scorer.embeddings]
            if isinstance(model, EmbeddingModel):
                return [
                    vectors.cpu().numpy() for vectors in model.encode().split(model.node_counts)
                ]
        raise ShiftrecError(f"{self.spec.name} has no embeddings. Use score_pairs instead.")
