import shutil

import pytest

from shiftrec.reports import compare, load_results


def test_load_results_pools_seeds_and_counts_duplicate_run_once(
    create_study, two_model_results, load_comparison, tmp_path
):
    more = create_study("more")
    more.add_runs(more.add_split(), "lightgcn", 0.4, seeds=(1, 2))
    copy = shutil.copytree(two_model_results, tmp_path / "copy")
    comparison = load_comparison([two_model_results, more.write_index(), copy, two_model_results])
    seeds = {name: [run.seed for run in runs] for name, runs in comparison.runs.items()}
    assert seeds == {"LightGCN": [0, 1, 2], "Most popular": [0]}


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"layers": 1}, "seeds": [5]},
        {"validation_metric": "recall@20", "seeds": [5]},
        {"score": 0.1},
    ],
)
def test_load_results_qualifies_name_when_configurations_differ(
    create_study, two_model_results, load_comparison, change
):
    other = create_study("other")
    other.add_runs(other.add_split(), "lightgcn", **change)
    comparison = load_comparison([two_model_results, other.write_index()])
    assert set(comparison.runs) == {"LightGCN (study)", "LightGCN (other)", "Most popular"}


def test_runs_are_not_paired_when_fingerprints_differ(
    create_study, two_model_results, capture_summary
):
    other = create_study("other")
    other.add_runs(other.add_split(fingerprint="deadbeef"), "mf")
    directories = [two_model_results, other.write_index()]
    first, second = compare(load_results(directories))
    assert set(first.inference.tests["model"]) == {"Most popular"} and second.inference.tests.empty
    output = capture_summary(directories)
    assert "not paired" in output and "split deadbeef" in output
