"""Trainings are cached and shared, and their reuse changes no result."""

import logging
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from shiftrec import benchmark
from shiftrec.common.errors import ShiftrecError
from shiftrec.models import MF, Model, Recommender, ScoreAdjustment
from shiftrec.models.registry import COMPONENTS, MODELS
from shiftrec.splits import make_split

SETTINGS = {"epochs": 12, "checks": 4, "dim": 8}
run = partial(benchmark.run, report=False)


@pytest.mark.parametrize(
    ("shift", "selection", "fit_count"),
    [("popularity", "iid", 1), ("temporal", "ood", 2), ("exposure", "last", 1)],
)
def test_new_evaluation_options_train_nothing_and_match_new_study(
    dataset, tmp_path, fitted_models, get_example, shift, selection, fit_count
):
    split, options = make_split(dataset, shift), {"set": SETTINGS, "selection": selection}
    run(split, models="lightgcn", out=tmp_path, **options)
    options |= {
        "models": ["lightgcn", "lightgcn+logpop", {"name": "copy", "model": "lightgcn"}],
        "cutoffs": [5, 10, 20, 50],
        "draws": 2,
        "metrics": get_example("novelty.py:Novelty"),
    }
    results = run(split, out=tmp_path, **options)
    assert fitted_models == ["LightGCN"] * fit_count
    assert {"novelty@5", "recall@50"} <= set(results["metric"])
    pd.testing.assert_frame_equal(results, run(split, **options), check_exact=True)


def test_cached_training_reproduces_run_of_every_built_in_model(
    split, tmp_path, fitted_models, read_runs
):
    models = [*MODELS, *(f"lightgcn+{name}" for name in COMPONENTS)]
    options = {"models": models, "set": {"epochs": 4, "text_encoder": "tfidf"}, "out": tmp_path}
    expected, records = run(split, **options), read_runs(tmp_path)
    (tmp_path / "runs").rename(tmp_path / "earlier-runs")
    fitted_models.clear()
    pd.testing.assert_frame_equal(run(split, **options), expected, check_exact=True)
    assert set(fitted_models) <= {"Random", "Popular", "RecentlyPopular"}
    for key in ("choices", "diagnostics", "problems", "steps", "parameter_count"):
        assert [record[key] for record in read_runs(tmp_path)] == [
            record[key] for record in records
        ]


@pytest.mark.parametrize("keep_weights", [True, False])
def test_deterministic_model_is_fitted_once_for_all_seeds(
    split, tmp_path, fitted_models, keep_weights
):
    options = {"seeds": 3, "keep_weights": keep_weights, "out": tmp_path}
    results = run(split, models="ease,ease+logpop,ials", **options)
    assert fitted_models == ["EASE", "IALS", "IALS", "IALS"]
    assert results.groupby("model")["seed"].nunique().tolist() == [3, 3, 3]
    assert bool(list(tmp_path.rglob("*.safetensors"))) == keep_weights


def test_strength_setting_reuses_training_but_loss_setting_does_not(split, tmp_path, fitted_models):
    for settings in ({}, {"strength": 3}, {"epochs": 13}):
        run(split, models="mf+macr", set=SETTINGS | settings, out=tmp_path)
    assert len(fitted_models) == 2


@pytest.mark.parametrize("selection", ["iid", "last"])
def test_variants_that_share_training_use_their_own_strength(split, tmp_path, selection):
    variants = [{"name": f"c{n}", "model": "mf+macr", "set": {"strength": n}} for n in (0, 9)]
    options = {"set": SETTINGS, "selection": selection}
    shared = (
        run(split, models=variants, out=tmp_path, **options).groupby("model")["value"].apply(list)
    )
    assert (
        shared["c0"] != shared["c9"] == run(split, models=variants[1:], **options)["value"].tolist()
    )
    recommender = Recommender("mf+macr", settings=SETTINGS | {"strength": 9}).fit(split, selection)
    assert Recommender.load(tmp_path, "c9").recommend().equals(recommender.recommend())


def test_final_run_and_score_adjustment_reuse_trial_trainings(split, tmp_path, fitted_models):
    pytest.importorskip("optuna")
    run(split, models="mf", set=SETTINGS, trials=3, out=tmp_path)
    run(split, models="mf+logpop", set=SETTINGS, trials=3, cutoffs=5, out=tmp_path)
    assert len(fitted_models) == 3


def test_workers_reuse_cached_training(split, tmp_path, read_runs):
    options = {"models": "mf", "set": SETTINGS, "out": tmp_path, "threads": 1}
    run(split, **options)
    (path,) = tmp_path.glob("trainings/*/*")
    modification_time = path.stat().st_mtime_ns
    assert "recall@5" in set(run(split, cutoffs=5, jobs=2, **options)["metric"])
    assert path.stat().st_mtime_ns == modification_time


def test_truncated_training_is_repeated(split, tmp_path, fitted_models):
    run(split, models="mf", set=SETTINGS, out=tmp_path)
    (path,) = tmp_path.glob("trainings/*/*")
    path.write_bytes(path.read_bytes()[:100])
    for cutoff in (5, 6):
        run(split, models="mf", set=SETTINGS, cutoffs=cutoff, out=tmp_path)
    assert len(fitted_models) == 2


class UnregisteredState(MF):
    """Scores with an attribute that is neither a parameter nor a buffer."""

    offsets = 0

    def solve(self):
        self.offsets = self.data.item_degrees.astype(np.float32)

    def plain_scorer(self):
        scorer = super().plain_scorer()
        return lambda users: scorer(users) + self.offsets


def test_training_is_repeated_when_weights_do_not_reproduce_scores(split, tmp_path, caplog):
    options = {"models": [UnregisteredState], "set": SETTINGS}
    run(split, out=tmp_path, **options)
    results = run(split, cutoffs=[5, 10, 20], out=tmp_path, **options)
    assert "do not reproduce the stored scores" in caplog.text
    assert results.equals(run(split, cutoffs=[5, 10, 20], **options))


class Failing(ScoreAdjustment):
    def adjusted_scorer(self, model, strength):
        raise ZeroDivisionError


def test_failing_adjustment_leaves_runs_that_share_its_training(split, tmp_path):
    with pytest.raises(benchmark.RunsFailed, match="1 run") as raised:
        run(split, models=[("mf", Failing), "mf"], set=SETTINGS, out=tmp_path)
    assert raised.value.results.equals(run(split, models="mf", set=SETTINGS))


def test_run_records_parameter_count_memory_and_inference_time(split, tmp_path, read_runs):
    run(split, models="ease,mf", set=SETTINGS, out=tmp_path)
    ease, mf = read_runs(tmp_path)
    user_count, item_count = (split.train[column].nunique() for column in ("user", "item"))
    assert (ease["parameter_count"], mf["parameter_count"]) == (
        item_count**2,
        (user_count + item_count) * 8,
    )
    assert 2**26 < mf["peak_memory_bytes"] < 2**35
    assert 0 < mf["inference_seconds"] < mf["test_seconds"]


def test_tensorboard_option_writes_validation_curve(split, tmp_path, read_runs):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run(split, models="mf", set=SETTINGS, tensorboard=True, out=tmp_path)
    (record,) = read_runs(tmp_path)
    log = events.EventAccumulator(
        str(tmp_path / "tensorboard" / record["training"] / "fit")
    ).Reload()
    (tag,) = (tag for tag in log.Tags()["scalars"] if tag.endswith("iid"))
    curve = pd.read_parquet(record["directory"] / "curve.parquet").query("rule == 'iid'")
    assert [event.value for event in log.Scalars(tag)] == pytest.approx(curve["score"].tolist())


def test_run_logs_progress_and_prints_nothing(split, capsys, caplog):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with caplog.at_level(logging.INFO, "shiftrec"):
        run(split, models="mf", set=SETTINGS, threads=threads + 1)
        Recommender("mf", settings=SETTINGS).fit(split)
    assert "Finished mf on simulated" in caplog.text
    assert tuple(capsys.readouterr()) == ("", "")
    assert (torch.get_rng_state().equal(state), torch.get_num_threads()) == (True, threads)


def test_other_selection_trains_nothing_and_matches_new_study(
    split, tmp_path, fitted_models, read_runs
):
    options = {"models": "mf+logpop", "set": {"epochs": 60, "dim": 8}}
    run(split, out=tmp_path / "both", **options)
    run(split, selection="ood", out=tmp_path / "both", **options)
    assert len(fitted_models) == 1
    run(split, selection="ood", out=tmp_path / "new", **options)
    directories = [tmp_path / name for name in ("both", "new")]
    sweeps = (
        pd.read_parquet(read_runs(path)[0]["directory"] / "sweep.parquet") for path in directories
    )
    pd.testing.assert_frame_equal(*sweeps)
    pd.testing.assert_frame_equal(
        *(Recommender.load(d, selection="ood").recommend() for d in directories)
    )


def define_scaled_popularity(factor):
    class Scaled(Model):
        def plain_scorer(self):
            return lambda users: np.tile(factor * self.data.item_degrees, (len(users), 1))

    return Scaled


def test_classes_with_equal_source_and_different_closures_share_no_training(split):
    variants = [{"name": f"x{n}", "model": define_scaled_popularity(n)} for n in (-1, 1)]
    values = run(split, models=[*variants, "pop"]).groupby("model")["value"].apply(list)
    assert values["x-1"] != values["x1"] == values["pop"]


def test_load_rejects_model_whose_weights_do_not_reproduce_scores(split, tmp_path):
    Recommender(UnregisteredState, settings=SETTINGS).fit(split).save(tmp_path)
    with pytest.raises(ShiftrecError, match="no longer gives the scores"):
        Recommender.load(tmp_path, UnregisteredState)
