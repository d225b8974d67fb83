from dataclasses import replace

import pytest

from shiftrec.splits import audit, make_split


def get_findings(subject):
    return {row.check: (row.status, row.value) for row in audit(subject).itertuples()}


@pytest.mark.parametrize("shift", ["popularity", "temporal", "exposure", "skew"])
def test_audit_gives_no_warning_for_built_in_split(shift, simulated_dataset):
    assert set(audit(make_split(simulated_dataset, shift))["status"]) <= {"ok", "note"}


@pytest.mark.parametrize("seed", range(3))
def test_audit_warns_when_ood_test_is_not_shifted(simulated_dataset, seed):
    split = make_split(simulated_dataset, "popularity", seed, severity=0)
    assert get_findings(split)["shift of test_ood"][0] == "warning"


def test_audit_warns_of_future_training_and_tail_only_test(simulated_dataset):
    per_user, global_cut, longtail = (
        get_findings(make_split(simulated_dataset, shift))
        for shift in ("temporal-user", "temporal", "longtail")
    )
    assert per_user["future rows in training"][0] == "warning"
    assert global_cut["future rows in training"] == ("ok", 0)
    assert longtail["tail items in test_ood"] == ("warning", 1)


def test_audit_reports_each_injected_defect_in_predefined_split(build_predefined_dataset):
    findings = get_findings(
        build_predefined_dataset(
            train=[("u", "a"), ("u", "a"), ("v", "b"), ("w", "c")],
            valid_iid=[("v", "c")],
            test_iid=[("u", "a"), ("u", "a"), ("u", "b"), ("v", "c"), ("w", "a")],
            test_ood=[("u", "c"), ("v", "a"), ("v", "new"), ("x", "a")],
        )
    )
    assert findings["repeats in train"] == findings["repeats in test_iid"] == ("warning", 1)
    assert findings["overlap of train and test_iid"] == ("error", 1)
    assert findings["overlap of valid_iid and test_iid"] == ("error", 1)
    assert findings["unmatched users"] == findings["unmatched counts"] == ("warning", 2)
    assert findings["cold rows in test_ood"] == ("note", 0.5)
    assert findings["identical tests"] == ("ok", 0)


def test_audit_reports_errors_when_tests_are_identical_and_cold(build_predefined_dataset):
    findings = get_findings(
        build_predefined_dataset(train=[("u", "a")], test_iid=[("u", "z")], test_ood=[("u", "z")])
    )
    assert findings["identical tests"] == findings["cold rows in test_ood"] == ("error", 1)


def test_audit_downgrades_merged_duplicates_to_note_in_split(small_dataset):
    dataset = replace(small_dataset, counts={"repeats_merged": 4})
    assert get_findings(dataset)["repeats in the log"] == ("warning", 4)
    assert get_findings(make_split(dataset, "popularity"))["repeats in the log"] == ("note", 4)
