import numpy as np
import pytest


def test_summary_matches_worked_example_with_two_seeds(study, load_comparison):
    split = study.add_split()
    study.add_runs(split, "mf", recalls={"iid": 0.4, "ood": 0.1})
    study.add_runs(split, "mf", recalls={"iid": 0.6, "ood": 0.2}, seeds=[1])
    study.add_runs(split, "pop", recalls={"iid": 0.1, "ood": 0.12})
    summary = load_comparison(study.write_index()).summary()
    # The OOD score ranks the models, although the second one has the smaller drop.
    assert list(summary["model"]) == ["MF", "Most popular"]
    expected = [[0.5, 0.1414, 0.15, 0.0707, 0.7], [0.1, np.nan, 0.12, np.nan, -0.2]]
    np.testing.assert_allclose(
        summary[["iid", "iid_sd", "ood", "ood_sd", "drop"]], expected, atol=1e-4
    )


def test_summary_has_no_drop_when_iid_score_is_zero(study, load_comparison, capture_summary):
    study.add_runs(study.add_split(), "mf", recalls={"iid": 0.0, "ood": 0.1})
    directory = study.write_index()
    assert load_comparison(directory).summary()[["drop", "low", "high"]].isna().all(axis=None)
    assert "n/a" in capture_summary(directory)


def test_drops_are_nan_when_split_has_no_drop_reason(study, load_comparison, capture_summary):
    split = study.add_split(no_drop_reason="The two tests are identical.")
    directory = study.add_runs(split, "mf").add_runs(split, "pop").write_index()
    comparison, output = load_comparison(directory), capture_summary(directory)
    assert comparison.drops()["drop"].isna().all()
    assert comparison.inference.tests["drop_p"].isna().all()
    assert "The two tests are identical." in output and "Drop %" not in output


@pytest.mark.parametrize("kinds", [["iid"], ["iid", "ood"]])
def test_ranking_uses_unmatched_test_set_without_matched_ones(
    study, load_comparison, capture_summary, kinds
):
    split = study.add_split(shift="given", tests=[(kind, False, None) for kind in kinds])
    directory = study.add_runs(split, "mf", 0.3, 0.9).add_runs(split, "pop", 0.2, 0).write_index()
    assert load_comparison(directory).ranking[0] == ("MF" if kinds == ["iid"] else "Most popular")
    output = capture_summary(directory)
    assert f"{kinds[-1].upper()} (unmatched)" in output and "Drop %" not in output
