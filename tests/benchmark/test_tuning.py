import json

import numpy as np
import pytest

from shiftrec.benchmark import pipeline, run
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.planner import create_plan
from shiftrec.benchmark.tuning import Search
from shiftrec.common.errors import ShiftrecError
from shiftrec.common.layout import ResultsLayout
from shiftrec.models import (
    Choice,
    LogRange,
)
from shiftrec.reports import compare, load_results

optuna = pytest.importorskip("optuna")


def test_search_finds_best_setting_without_ranking_tests(
    split, get_plugin, tmp_path, read_runs, monkeypatch
):
    evaluated_jobs, evaluate_run = [], pipeline.evaluate_run
    monkeypatch.setattr(
        pipeline,
        "evaluate_run",
        lambda job, *rest: evaluated_jobs.append(job) or evaluate_run(job, *rest),
    )
    results = run(
        split, models=[get_plugin("Signed"), "pop"], trials=8, seeds=2, out=tmp_path, report=False
    )
    assert len(evaluated_jobs) == 4
    pop, _, first, second = read_runs(tmp_path)
    assert first["tuned"] == second["tuned"] == first["settings"] == {"signed.sign": 1}
    assert first["search"][0]["settings"] == {}
    assert (first["trials"], len(first["search"]), pop["trials"], pop["tunable"]) == (
        8,
        8,
        0,
        False,
    )
    assert any("trials failed" in flag for flag in first["flags"])
    values = results.query("selection == 'iid'").groupby("model").value.apply(list)
    assert values["signed"] == values["pop"]


def test_tuned_run_covers_only_its_selection(split, tmp_path, read_runs):
    results = run(split, models="itemknn", trials=2, out=tmp_path, report=False)
    assert set(results.selection) == {"iid"}
    run(split, models="itemknn", trials=2, selection="iid,ood", out=tmp_path, report=False)
    assert sorted(record["rules"] for record in read_runs(tmp_path)) == [["iid"], ["ood"]]
    assert json.loads((tmp_path / "study.json").read_text())["selection"] == "iid"


def test_larger_trial_count_reuses_trials_and_matches_new_search(split, tmp_path, executed_jobs):
    options = {"models": "mf", "set": {"epochs": 2, "dim": 4}, "report": False}
    run(split, trials=2, out=tmp_path, **options)
    resumed = run(split, trials=3, out=tmp_path, **options)
    assert sum(job.is_trial for job in executed_jobs) == 3
    assert resumed.equals(run(split, trials=3, **options))


def test_search_excludes_overridden_setting(split, get_plugin, executed_jobs):
    run(split, models=get_plugin("Signed"), set={"sign": -1}, trials=4)
    assert [job.is_trial for job in executed_jobs] == [False]


def test_startup_trials_cover_each_quartile_and_are_not_collinear(split, tmp_path):
    (job,) = create_plan(resolve_study(split, {"models": "mf", "trials": 5})).jobs
    search = Search(job, ResultsLayout(tmp_path))
    search.space = dict.fromkeys("abc", LogRange(1, 10**4))
    points = []
    for _ in range(5):
        search.add_result(trial := search.create_next_trial(), 0.0)
        points.append(np.log10(list(trial.tuned_settings.values())))
    points = np.array(points[1:])
    assert np.sort(points.astype(int), axis=0).T.tolist() == [[0, 1, 2, 3]] * 3
    assert np.linalg.matrix_rank(points[1:3] - points[0], tol=0.1) == 2


def test_search_reuses_stored_proposals_when_sampler_changes(
    split, tmp_path, executed_jobs, monkeypatch
):
    options = {"models": "ease", "trials": 8, "out": tmp_path, "report": False}
    expected, count = run(split, **options), len(executed_jobs)
    monkeypatch.setattr(optuna.samplers, "TPESampler", lambda **_: optuna.samplers.RandomSampler())
    assert run(split, **options).equals(expected)
    assert len(executed_jobs) == count


def test_resumed_tpe_search_matches_new_search(split, tmp_path, read_runs):
    for directory, trial_counts in {"resumed": [7, 9], "fresh": [9]}.items():
        for trials in trial_counts:
            run(split, models="ease", trials=trials, out=tmp_path / directory, report=False)
    assert (
        read_runs(tmp_path / "resumed")[0]["search"] == read_runs(tmp_path / "fresh")[0]["search"]
    )


def test_search_stores_choice_of_numpy_integers(split, get_plugin, tmp_path, read_runs):
    run(split, models=get_plugin("NumpyChoice"), trials=3, out=tmp_path, report=False)
    assert read_runs(tmp_path)[0]["tuned"] == {"numpychoice.sign": 1}


def test_search_ranks_failed_trial_below_negative_scores(split, tmp_path):
    (job,) = create_plan(resolve_study(split, {"models": "mf", "trials": 3})).jobs
    search, trials = Search(job, ResultsLayout(tmp_path)), []
    for score in (None, -2.0, -1.0):
        trials.append(search.create_next_trial())
        search.add_result(trials[-1], score)
    assert search.apply_best_settings(job).tuned_settings == trials[2].tuned_settings


def test_study_file_replaces_search_space(log_path, tmp_path, read_runs):
    path, directory = tmp_path / "study.toml", tmp_path / "out"
    template = "datasets = ['{}']\ntrials = 6\n[[models]]\nmodel = 'ease'\nsearch.ease.ridge = {}\n"
    path.write_text(template.format(log_path, "{ low = 1e4, high = 1e5 }"))
    run(path, out=directory, report=False)
    (record,) = read_runs(directory)
    assert all(1e4 <= trial["settings"]["ease.ridge"] <= 1e5 for trial in record["search"][1:])


def test_run_is_marked_when_tuned_value_is_at_boundary(split, get_plugin, tmp_path, read_runs):
    model = {"model": get_plugin("Signed"), "search": {"sign": [-3, -2, 1]}}
    run(split, models=[model], trials=6, out=tmp_path, report=False)
    (record,) = read_runs(tmp_path)
    assert (record["tuned"], record["problems"]) == (
        {"signed.sign": 1},
        {"iid": ["search boundary"]},
    )
    assert compare(load_results(tmp_path))[0].count_problems("Signed") == {"search boundary": 1}


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"lrr": [1]}, "Did you mean 'lr'"),
        ({"dim": [8, 0]}, "Invalid mf.dim=0"),
        ({"dim": {"low": 4, "high": 16}}, "valid integer"),
        ({"lr": {"low": 0, "high": 1}}, "0 < low <= high"),
        ({"lr": {"low": 0.1}}, "table of low and high"),
        ({"lr": []}, "list of values"),
    ],
)
def test_invalid_search_space_is_rejected(split, search, message):
    with pytest.raises(ShiftrecError, match=message):
        run(split, models=[{"model": "mf", "search": search}], trials=2)


@pytest.mark.parametrize(
    ("domain", "boundary", "interior"),
    [
        (LogRange(1, 1e10), [1, 9, 2e9, 1e10], [11, 9e8]),
        (Choice((0.0, 0.1, 0.3)), [0.3], [0.0, 0.1]),
        (Choice((3, 1, 2)), [1, 3], [2]),
        (Choice((1, 2)), [], [1, 2]),
        (Choice(("a", "b", "c")), [], ["a", "c"]),
    ],
)
def test_is_at_boundary_detects_only_extendable_ends(domain, boundary, interior):
    assert list(filter(domain.is_at_boundary, boundary + interior)) == boundary
