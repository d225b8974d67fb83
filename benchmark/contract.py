"""Conformance checks for models. Each takes a model's name or class, and asserts one property.

@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    check(MyModel)
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np
import pandas as pd
from safetensors.torch import load, save

from ..common.errors import ShiftrecError
from ..models.base import Model
from ..models.scorers import ScoreArray
from ..models.spec import ModelReference, ModelSpec, resolve_model_spec
from ..models.training.checkpoints import copy_state
from ..models.training.trainer import fit_model
from ..splits import Dataset, SideInformation, TrainingData, make_split
from ..splits.indexing import build_training_data
from ..splits.training_data import InputName
from .api import run

COMMUNITY_COUNT, USER_COUNT, ITEM_COUNT, INTERACTIONS_PER_USER = 4, 120, 80, 8
SHORT_SETTINGS = {"epochs": 8}


@cache
def create_community_dataset() -> Dataset:
    """Return a dataset whose users, items and side information form disjoint communities."""
    generator, users, items = np.random.default_rng(0), np.arange(USER_COUNT), np.arange(ITEM_COUNT)
    ranks = np.arange(ITEM_COUNT // COMMUNITY_COUNT)
    probabilities = 1 / (1 + ranks) / (1 / (1 + ranks)).sum()
    sampled_ranks = np.concatenate(
        [
            generator.choice(ranks, INTERACTIONS_PER_USER, replace=False, p=probabilities)
            for _ in users
        ]
    )
    pair_users = users.repeat(INTERACTIONS_PER_USER)
    pairs = {
        "user": pair_users,
        "item": sampled_ranks * COMMUNITY_COUNT + pair_users % COMMUNITY_COUNT,
    }
    times = generator.random(len(pair_users)) - pairs["item"] / ITEM_COUNT  # Popular is recent too.
    log = pd.DataFrame(pairs).astype(str).astype("category").assign(time=times)
    kinds = [f"kind {item % COMMUNITY_COUNT}" for item in items]
    friends = (users + COMMUNITY_COUNT) % USER_COUNT
    side = SideInformation(
        social=pd.DataFrame({"user": users, "friend": friends}).astype(str),
        knowledge=pd.DataFrame({"head": items.astype(str), "relation": "is", "tail": kinds}),
        item_features=pd.DataFrame({"item": items.astype(str), "kind": pd.Categorical(kinds)}),
    )
    return Dataset("planted", log, side=side, simulated=True)


def check_beats_random(model: ModelReference) -> None:
    """Assert that the default settings score 25% above `random` on the community dataset."""
    results = run(create_community_dataset(), models=[model, "random"])
    query = "metric == 'ndcg@10' and not matched and test == 'iid' and selection == 'iid'"
    scores = results.query(query).set_index("model")["value"]
    assert scores[resolve_model_spec(model).name] > 1.25 * scores["random"], scores


def check_is_reproducible(model: ModelReference) -> None:
    """Assert that two fits with one seed give equal scores."""
    np.testing.assert_array_equal(
        _compute_scores(_fit_model(model)), _compute_scores(_fit_model(model))
    )


def check_ignores_test_rows(model: ModelReference) -> None:
    """Assert that the top lists are independent of the test interactions."""
    split = make_split(create_community_dataset(), "popularity")
    lists: list[pd.DataFrame] = []
    for test in (split.test_iid.iloc[::2], split.test_iid.iloc[1::2]):
        partitions = {"train": split.train, "valid_iid": split.valid_iid, "test_iid": test}
        dataset, settings = (
            replace(create_community_dataset(), given=partitions),
            _get_short_settings(model),
        )
        with TemporaryDirectory() as directory:
            run(dataset, shift="given", models=[model], set=settings, out=directory, report=False)
            lists += map(pd.read_parquet, Path(directory).glob("runs/*/ranked.parquet"))
    pd.testing.assert_frame_equal(*lists)


def check_handles_isolated_nodes(model: ModelReference) -> None:
    """Assert that all scores are finite if a user and an item have no interaction."""
    data = _get_training_data()
    is_kept = (data.users != 0) & (data.items != 0)
    assert data.times is not None
    data = replace(
        data, users=data.users[is_kept], items=data.items[is_kept], times=data.times[is_kept]
    )
    assert np.isfinite(_compute_scores(_fit_model(model, data))).all()


def check_restores_state(model: ModelReference) -> None:
    """Assert that a new instance reproduces the scores from the saved `state_dict` alone."""
    fitted, restored = (
        _fit_model(model),
        _resolve_short_spec(model).build_model(_get_training_data()),
    )
    restored.load_state(load(save(copy_state(fitted.state_dict()))))
    np.testing.assert_array_equal(_compute_scores(restored), _compute_scores(fitted))


def check_engines_agree(model: ModelReference) -> None:
    """Assert that equal weights give nearly equal scores on each installed engine."""
    fitted = _fit_model(model)
    expected = _compute_scores(fitted)
    for engine in ["torch", "dgl"] if find_spec("dgl") else ["torch"]:
        other = _resolve_short_spec(model).build_model(_get_training_data(), engine=engine)
        other.load_state(fitted.state_dict())
        np.testing.assert_allclose(
            _compute_scores(other), expected, atol=1e-4 * np.abs(expected).max()
        )


def check_declares_required_inputs(model: ModelReference) -> None:
    """Assert that the model fits with only the inputs in `needs`, and is rejected without one."""
    required = resolve_model_spec(model).required_inputs
    unused: dict[str, Any] = dict.fromkeys(set(get_args(InputName)) - required)
    fitted = _fit_model(model, replace(_get_training_data(), **unused))
    assert np.isfinite(_compute_scores(fitted)).all()
    for name in required:
        removed: dict[str, Any] = {name: None}
        try:
            _resolve_short_spec(model).build_model(replace(_get_training_data(), **removed))
        except ShiftrecError:
            continue
        raise AssertionError(f"The model was built without its required input {name!r}.")


CHECKS: list[Callable[[ModelReference], None]] = [
    check_beats_random,
    check_is_reproducible,
    check_ignores_test_rows,
    check_handles_isolated_nodes,
    check_restores_state,
    check_engines_agree,
    check_declares_required_inputs,
]


@cache
def _get_training_data() -> TrainingData:
    dataset = create_community_dataset()
    return build_training_data(dataset.log, dataset.side)[0]


def _get_short_settings(model: ModelReference) -> dict[str, int]:
    keys = resolve_model_spec(model).setting_keys
    return {key: value for key, value in SHORT_SETTINGS.items() if key in keys}


def _resolve_short_spec(model: ModelReference) -> ModelSpec:
    return resolve_model_spec(model).apply_settings(_get_short_settings(model))


def _fit_model(model: ModelReference, data: TrainingData | None = None) -> Model:
    instance = _resolve_short_spec(model).build_model(data or _get_training_data())
    fit_model(instance)
    return instance


def _compute_scores(model: Model) -> ScoreArray:
    return model.create_scorer()(np.arange(model.data.n_users))
