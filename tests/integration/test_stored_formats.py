"""Directories that earlier releases wrote still open completely."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from shiftrec.benchmark import run
from shiftrec.common.io import FORMAT, read_json
from shiftrec.common.records import RunRecord, SplitRecord, StudyIndex
from shiftrec.models import Recommender
from shiftrec.reports import compare, load_results, write_report
from shiftrec.splits import load_split

ARCHIVES = sorted(Path(__file__).parent.glob("stored/format-*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def results_directory(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_every_format_has_archive():
    assert {int(path.stem.split("-")[1]) for path in ARCHIVES} == set(range(1, FORMAT + 1))


def test_records_preserve_every_stored_key(results_directory):
    for name, record_type in {"run": RunRecord, "split": SplitRecord, "study": StudyIndex}.items():
        for path in results_directory.rglob(f"{name}.json"):
            record = record_type.read_file(path)
            assert not record.model_extra
            assert record.model_dump(mode="json", exclude_unset=True) == read_json(path)


def test_stored_models_reproduce_their_lists(tmp_path):
    shutil.unpack_archive(ARCHIVES[1], tmp_path)
    runs = list(tmp_path.glob("runs/*"))
    assert len(runs) == 4
    for directory in runs:
        lists = Recommender.load(directory).recommend(k=20).drop(columns="score")
        pd.testing.assert_frame_equal(lists, pd.read_parquet(directory / "ranked.parquet"))


def test_load_split_preserves_interactions_and_side_information(results_directory):
    paths = list(results_directory.glob("splits/*"))
    assert len(paths) == 2
    for path in paths:
        stored, split = json.loads((path / "split.json").read_text()), load_split(path)
        assert split.fingerprint == stored["fingerprint"]
        assert split.side_fingerprint == stored["side_fingerprint"]
        assert split.measures == pytest.approx(stored["measures"])


def test_stored_results_can_be_reported_and_extended(results_directory):
    before = pd.read_parquet(results_directory / "results.parquet")
    (comparison,) = compare(load_results(results_directory), selection="iid", models="mf")[:1]
    stored = before.query("model == 'mf' and matched and test == 'ood' and selection == 'iid'")
    assert comparison.summary()["ood"].item() in stored["value"].tolist()
    assert write_report(results_directory, selection="iid").is_file()
    after = run(
        next(results_directory.glob("splits/*")),
        models="random",
        out=results_directory,
        report=False,
    )
    pd.testing.assert_frame_equal(after.query("model != 'random'").reset_index(drop=True), before)
