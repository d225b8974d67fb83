from dataclasses import replace

import pandas as pd
import pytest

from shiftrec.benchmark import run
from shiftrec.models.recommender import fitting
from shiftrec.models.recommender.selection import ModelSelector
from shiftrec.splits import make_split
from shiftrec.splits.indexing import build_training_data

QUICK_SETTINGS = {"epochs": 12, "checks": 4, "dim": 8}


@pytest.fixture
def training_frames(monkeypatch):
    """The interactions of each training."""
    frames = []
    monkeypatch.setattr(
        fitting,
        "build_training_data",
        lambda rows, side: frames.append(rows) or build_training_data(rows, side),
    )
    return frames


def test_each_criterion_selects_its_validation_peak_and_not_the_test_peak(
    parse_split, get_plugin, tmp_path, read_runs
):
    split = parse_split(
        train=", ".join([*(f"w{k} i{n}" for n in range(1, 8) for k in range(n)), "u i7"]),
        valid_iid="u i2",
        valid_ood="u i3",
        test_iid="u i5",
        test_ood="u i4",
    )
    settings = {"epochs": 6, "checks": 60, "patience": 1}
    results = run(
        split, models=get_plugin("Counting"), set=settings, cutoffs=1, out=tmp_path, report=False
    )
    (record,) = read_runs(tmp_path)
    assert {selection: choice["step"] for selection, choice in record["choices"].items()} == {
        "iid": 2,
        "ood": 3,
    }
    assert set(results.selection) == {"iid", "ood"}
    assert not results.query("metric == 'recall@1'").value.any()


def test_selection_is_independent_of_test_interactions(split, tmp_path, read_runs):
    kept_users = split.train.user.cat.categories[:60]
    names = ("pool_iid", "test_iid", "test_ood")
    other = replace(
        split,
        **{
            name: split.partitions[name].loc[lambda rows: rows.user.isin(kept_users)]
            for name in names
        },
    )
    for name, version in {"a": split, "b": other}.items():
        run(
            version, models="lightgcn+logpop", set=QUICK_SETTINGS, out=tmp_path / name, report=False
        )
    (first,), (second,) = read_runs(tmp_path / "a"), read_runs(tmp_path / "b")
    assert first["fingerprint"] != second["fingerprint"]
    assert first["choices"] == second["choices"]
    for name in ("ranked", "ranked_ood"):
        lists = [
            pd.read_parquet(record["directory"] / f"{name}.parquet") for record in (first, second)
        ]
        pd.testing.assert_frame_equal(*lists)


def test_strength_is_selected_per_criterion_and_swept(split, tmp_path, read_runs):
    results = run(split, models="itemknn,itemknn+logpop", out=tmp_path, report=False)
    record = next(record for record in read_runs(tmp_path) if record["model"] == "itemknn+logpop")
    strengths = {selection: choice["strength"] for selection, choice in record["choices"].items()}
    assert strengths["ood@2"] > strengths["iid"]
    sweep = pd.read_parquet(record["directory"] / "sweep.parquet")
    query = "severity == 2 and test == 'ood' and metric == 'recall@20'"
    swept = sweep.query(query).set_index("strength").value
    stored = results.query(query).set_index(["model", "selection"]).value
    assert swept[0] == stored["itemknn", "iid"]
    assert swept[strengths["ood@2"]] == stored["itemknn+logpop", "ood"]


def test_last_trains_on_validation_set_without_validating(
    split, training_frames, get_pairs, monkeypatch
):
    monkeypatch.delattr(fitting, "Validator")
    results = run(split, models="mf", set=QUICK_SETTINGS, selection="last")
    assert set(results.selection) == {"last"}
    assert [get_pairs(rows) for rows in training_frames] == [
        get_pairs(split.train) | get_pairs(split.valid_iid)
    ]


def test_temporal_ood_selection_holds_out_latest_interactions_and_refits(
    dataset, training_frames, get_pairs, tmp_path, read_runs
):
    split = make_split(dataset, "temporal")
    results = run(
        split, models="mf", set=QUICK_SETTINGS, selection="ood", out=tmp_path, report=False
    )
    selecting, refitting = training_frames
    assert selecting.time.max() <= split.get_ood_validations()[None].time.min()
    assert get_pairs(refitting) == get_pairs(split.train)
    assert set(results.selection) == {"ood"}
    (record,) = read_runs(tmp_path)
    assert record["steps"] == record["choices"]["ood"]["step"]


def test_criteria_with_equal_checkpoints_share_one_ranking(split, monkeypatch, tmp_path, read_runs):
    rankings, create_scorer = [], ModelSelector.create_final_scorer

    def record_ranking(selector, step, strength):
        rankings.append((step, strength))
        return create_scorer(selector, step, strength)

    monkeypatch.setattr(ModelSelector, "create_final_scorer", record_ranking)
    run(split, models="pop", draws=2, out=tmp_path, report=False)
    assert set(read_runs(tmp_path)[0]["choices"]) == {"iid", "ood@0.5", "ood@2"}
    assert rankings == [(0, None)]


def test_validation_metric_decides_selected_checkpoint(
    parse_split, get_plugin, tmp_path, read_runs
):
    # At step n the list is item n, followed by the others in order of falling degree.
    train = ", ".join([*(f"w{k} i{n}" for n in range(1, 8) for k in range(n)), "u i7"])
    split = parse_split(train=train, valid_iid="u i5", test_iid="u i2")
    options = {"models": get_plugin("Counting"), "set": {"epochs": 6, "checks": 60, "patience": 1}}
    choices = {}
    for metric in ("mrr@20", "recall@3"):
        run(split, validation_metric=metric, out=tmp_path, report=False, **options)
        (record,) = read_runs(tmp_path)
        choices[record["validation_metric"]] = record["choices"]["iid"]
    assert choices == {
        "mrr@20": {"step": 5, "strength": None, "validation_score": 1},
        "recall@3": {"step": 1, "strength": None, "validation_score": 1},
    }
