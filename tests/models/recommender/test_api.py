import json
import subprocess
import sys
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from shiftrec.benchmark import pipeline, run
from shiftrec.common import registry
from shiftrec.common.errors import ShiftrecError
from shiftrec.models import Callback, PairwiseLoss, Recommender, ScoreAdjustment, resolve_model_spec
from shiftrec.models.registry import COMPONENTS, MODELS
from shiftrec.splits import make_split

FOCAL = f"{Path(__file__).parents[3]}/examples/focal.py:Focal"
QUICK_SETTINGS = {"epochs": 4, "text_encoder": "tfidf"}


SMALL_LOG = pd.DataFrame({"user": ["007", "007", "7", "7", "x", "x", "y"], "item": list("abacadb")})


def create_recommender(name, **settings):
    keys = resolve_model_spec(name).setting_keys
    return Recommender(
        name, settings={k: v for k, v in QUICK_SETTINGS.items() if k in keys} | settings
    )


def test_recommend_returns_original_ids_in_requested_order():
    lists = Recommender("pop").fit(SMALL_LOG).recommend(["y", 7], k=1)
    assert list(lists) == ["user", "rank", "item", "score"]
    assert lists.to_numpy().tolist() == [["y", 1, "a", 3], ["7", 1, "b", 2]]


def test_recommend_truncates_list_to_unseen_items():
    recommender = Recommender("pop").fit(SMALL_LOG)
    assert sorted(recommender.recommend("007", k=10**9)["item"]) == ["c", "d"]
    assert recommender.recommend([]).empty
    assert list(recommender.recommend(k=1)["user"]) == ["007", "7", "x", "y"]


def test_fit_excludes_held_out_interactions_from_training_and_lists(dataset, get_pairs):
    recommender = create_recommender("mf").fit(dataset.log)
    assert len(recommender.module.data.users) / len(dataset.log) == pytest.approx(0.9, abs=0.01)
    lists = recommender.recommend(k=1000)
    assert not get_pairs(lists) & get_pairs(dataset.log)
    assert (
        len(lists) + len(dataset.log)
        == dataset.log["user"].nunique() * dataset.log["item"].nunique()
    )
    unvalidated = create_recommender("mf").fit(dataset.log, selection="last")
    assert len(unvalidated.module.data.users) == len(dataset.log)


@pytest.mark.parametrize("name", ["lightgcn", "ials", "mf+ssm"])
def test_scores_equal_inner_products_of_embeddings(dataset, name):
    recommender = create_recommender(name).fit(dataset)
    lists = recommender.recommend(k=3).sample(frac=1, random_state=0)
    users, items = (
        recommender.get_user_embeddings(lists["user"]),
        recommender.get_item_embeddings(lists["item"]),
    )
    assert list(users.index) == list(lists["user"])
    expected = (users.to_numpy() * items.to_numpy()).sum(1)
    np.testing.assert_allclose(lists["score"], expected, atol=1e-5)
    np.testing.assert_allclose(
        recommender.score_pairs(lists["user"], lists["item"]), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda r: r.recommend(["7", "7.0"]),
            r"1 user id\(s\) have no training interaction, such as \['7.0'\]",
        ),
        (lambda r: r.score_pairs("7", ["a", "z"]), r"item id\(s\) have no training interaction"),
        (lambda r: r.score_pairs(["7", "x"], list("abc")), "expected equal lengths"),
        (lambda r: r.recommend("7", k=0), "`k` must be"),
        (lambda r: r.get_item_embeddings(), "pop has no embeddings"),
        (lambda r: r.fit(SMALL_LOG, selection="ood"), "needs a Split"),
        (lambda r: r.fit(SMALL_LOG, callbacks=[Callback]), "list of Callback instances"),
        (lambda r: r.fit("log.csv"), "must be a frame"),
        (lambda r: Recommender("pop").recommend(), "not fitted"),
        (lambda r: Recommender("mf", settings={"epoch": 1}), "Did you mean 'epochs'"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ShiftrecError, match=message):
        call(Recommender("pop").fit(SMALL_LOG))


def test_load_reproduces_lists_of_every_built_in_model_in_new_process(split, tmp_path):
    names, expected = [*MODELS, *(f"lightgcn+{name}" for name in COMPONENTS)], {}
    for name in names:
        recommender = create_recommender(name).fit(split)
        recommender.save(tmp_path / name)
        expected[name] = recommender.recommend()
    assert {path.suffix for path in tmp_path.glob("*/*")} == {".json", ".parquet", ".safetensors"}
    program = (
        "import sys; from shiftrec.models import Recommender\n"
        "for name in sys.argv[1:]: Recommender.load(name).recommend().to_parquet(f'{name}.lists')"
    )
    subprocess.run([sys.executable, "-c", program, *names], cwd=tmp_path, check=True)
    for name in names:
        pd.testing.assert_frame_equal(
            pd.read_parquet(tmp_path / f"{name}.lists"), expected[name], obj=name
        )


@pytest.mark.parametrize(
    ("shift", "selection"),
    [("popularity", "iid"), ("popularity", "ood"), ("temporal", "ood"), ("exposure", "last")],
)
def test_load_reproduces_evaluated_lists_of_study_run(
    dataset, tmp_path, read_runs, shift, selection
):
    split = make_split(dataset, shift)
    options = {"selection": selection, "set": {"epochs": 30}, "threads": 1, "report": False}
    run(split, models="mf+logpop,pop", out=tmp_path, **options)
    ranked = pd.read_parquet(read_runs(tmp_path)[0]["directory"] / "ranked.parquet")
    fitted = Recommender("mf+logpop", settings={"epochs": 30}, threads=1).fit(split, selection)
    for recommender in (Recommender.load(tmp_path, "mf+logpop"), fitted):
        pd.testing.assert_frame_equal(recommender.recommend(k=20).drop(columns="score"), ranked)
    with pytest.raises(ShiftrecError, match=r"2 runs in .* expected 1"):
        Recommender.load(tmp_path)


def test_load_solves_closed_form_when_weights_are_too_large(split, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_CLOSED_FORM_BYTES", 100)
    run(split, models="ease", out=tmp_path, report=False)
    assert not list(tmp_path.rglob("*.safetensors"))
    assert Recommender.load(tmp_path).recommend().equals(Recommender("ease").fit(split).recommend())


def test_save_rejects_occupied_directory_and_load_rejects_damaged_model(tmp_path):
    recommender = Recommender("ease").fit(SMALL_LOG)
    recommender.save(tmp_path)
    with pytest.raises(ShiftrecError, match="already has contents"):
        recommender.save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"x")
    with pytest.raises(ShiftrecError, match="is damaged"):
        Recommender.load(tmp_path)


def test_load_executes_only_plugin_that_caller_passes(split, tmp_path):
    recommender = create_recommender(f"mf+{FOCAL}").fit(split)
    recommender.save(tmp_path)
    assert Recommender.load(tmp_path, f"mf+{FOCAL}").recommend().equals(recommender.recommend())
    record = json.loads((tmp_path / "model.json").read_text())
    for change in ({}, {"name": f"mf+{FOCAL}", "needs_source": False}):
        (tmp_path / "model.json").write_text(json.dumps(record | change))
        with pytest.raises(ShiftrecError, match="Pass its file or class"):
            Recommender.load(tmp_path)


@pytest.mark.parametrize("batch_size", [None, 512])
def test_custom_loss_equal_to_bpr_trains_same_weights(split, batch_size):
    built_in = create_recommender("lightgcn", batch_size=batch_size).fit(split, "last")
    custom = create_recommender(f"lightgcn+{FOCAL}", gamma=0, batch_size=batch_size).fit(
        split, "last"
    )
    torch.testing.assert_close(custom.module.table, built_in.module.table, atol=1e-4, rtol=0)


class Negated(ScoreAdjustment):
    def adjusted_scorer(self, model, strength):
        scorer = model.plain_scorer()
        return lambda users: -scorer(users)


class Reduced(PairwiseLoss):
    def compute_losses(self, positive, negative):
        return (negative - positive).mean()


def test_component_resolves_from_class_or_entry_point(monkeypatch):
    assert Recommender(("pop", Negated)).fit(SMALL_LOG).score_pairs("y", "a") == [-3]
    point = EntryPoint("theirs", "shiftrec.models.components.ips:IPS", COMPONENTS.group)
    monkeypatch.setattr(registry, "entry_points", EntryPoints([point]).select)
    assert resolve_model_spec("mf+theirs").settings["theirs.clip"] == 30
    with pytest.raises(ValueError, match="one for each pair"):
        Recommender(("mf", Reduced)).fit(SMALL_LOG)


def test_fit_passes_callbacks_to_trainer(split):
    class ScoreRecorder(Callback):
        def on_validation_end(self, state):
            scores.append(state.scores["iid"])

    scores = []
    settings = {"epochs": 40, "checks": 4, "patience": 1}
    recommender = Recommender("mf", settings=settings, validation_metric="hit@1000")
    recommender.fit(split, callbacks=[ScoreRecorder()])
    # A list of 1,000 items contains the whole catalogue, so every user has a hit.
    assert scores == [1.0] * 4


def test_fit_rejects_score_adjustment_without_its_required_input():
    class NeedsTimes(Negated):
        needs = frozenset({"times"})

    with pytest.raises(ShiftrecError, match=r"pop\+needstimes needs"):
        Recommender(("pop", NeedsTimes)).fit(SMALL_LOG)
