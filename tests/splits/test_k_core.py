"""The k-core filter of a split does not reveal which items have held-out interactions."""

import numpy as np
import pandas as pd
import pytest

from shiftrec.benchmark import run
from shiftrec.splits import Dataset, ReadOptions, UnsupportedShift, audit, load_dataset, make_split


@pytest.fixture(scope="module")
def regular_interactions():
    """Interactions in which every item has degree 10."""
    generator = np.random.default_rng(0)
    users = np.concatenate([generator.choice(1500, 10, replace=False) for _ in range(4000)])
    return pd.DataFrame({"user": users, "item": np.arange(4000).repeat(10)})


def get_probe_findings(split):
    findings = audit(split)
    return findings[findings["check"].str.startswith("rarest")].set_index("check")


@pytest.mark.parametrize("shift", ["popularity", "temporal", "temporal-user"])
def test_training_core_does_not_favor_rarest_items(sparse_interactions, shift):
    dataset = load_dataset(sparse_interactions, ReadOptions(core=10))
    split = make_split(dataset, shift)
    assert min(dataset.log["item"].value_counts()) == 10
    for train in (split.train, split.get_selection_train("ood")):
        assert min(train["item"].astype("str").value_counts()) == 10
    assert list(get_probe_findings(split)["status"]) == ["ok", "ok"]


def test_audit_and_report_warn_when_dataset_is_prefiltered(regular_interactions, tmp_path):
    dataset = load_dataset(regular_interactions)
    finding = get_probe_findings(make_split(dataset, "popularity")).iloc[1]
    assert finding["status"] == "warning"
    assert "at least 10 interactions before the split" in finding["detail"]
    run(dataset, models="pop", out=tmp_path)
    for name in ("index.html", "experiments.tex"):
        assert "Ranking the rarest training items first" in (tmp_path / "report" / name).read_text()


def test_make_split_filters_before_holdout_when_shift_is_published(regular_interactions):
    dataset = load_dataset(regular_interactions, ReadOptions(core=10))
    split = make_split(dataset, "longtail")
    assert split.fingerprint == make_split(Dataset("log", dataset.log), "longtail").fingerprint
    assert "published longtail protocol" in get_probe_findings(split).iloc[1]["detail"]


def test_make_split_raises_when_training_core_is_empty(regular_interactions):
    with pytest.raises(UnsupportedShift, match=r"10-core is empty\. Lower `core`"):
        make_split(load_dataset(regular_interactions, ReadOptions(core=10)), "popularity")
