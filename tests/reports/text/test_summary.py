import numpy as np
import pytest

from shiftrec.reports.text.summary import compute_kendall_tau, summarize_comparison


def test_kendall_tau_matches_worked_example(study, load_comparison):
    split = study.add_split()
    for name, (iid, ood) in {"a": (0.5, 0.2), "b": (0.4, 0.3), "c": (0.3, 0.1)}.items():
        study.add_runs(split, name, recalls={"iid": iid, "ood": ood})
    comparison = load_comparison(study.write_index())
    summary = summarize_comparison(comparison)
    assert compute_kendall_tau(comparison) == pytest.approx(1 / 3)
    assert summary[0] == "b has the highest OOD Recall@20, at 0.3000."
    assert summary[-2].startswith("b scores significantly above a on the OOD test set")
    assert summary[-1].endswith("is 0.33. a ranks first on the IID test set.")


def test_summary_interpolates_severity_of_published_drop_on_yelp2018(study, load_comparison):
    study.add_runs(study.add_split("yelp2018"), "lightgcn", 0.4, 0.5)
    comparison = load_comparison(study.write_index())
    drops = comparison.drops()
    expected = np.interp(0.2903, drops["drop"], drops["severity"])
    assert f"near severity {expected:.2f}" in summarize_comparison(comparison)[-1]
