from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest

from shiftrec.benchmark import RunsFailed, evaluate, run
from shiftrec.common import registry
from shiftrec.common.errors import ShiftrecError
from shiftrec.metrics import AccuracyMetric, ListMetric
from shiftrec.metrics.registry import METRICS, resolve_plugin_metrics, resolve_validation_metric
from shiftrec.reports import compare, load_results


@pytest.fixture
def example_metrics(get_example):
    return [get_example(f"novelty.py:{name}") for name in ("Novelty", "RarityRecall")]


def test_example_metrics_match_hand_computed_values(parse_split, example_metrics):
    # The degrees are a 4, b 2 and c 1. The one-item lists are u1: c and u3: b.
    split = parse_split(
        train="u1 a, u2 a, u3 a, u4 a, u1 b, u2 b, u5 c",
        valid_iid="u5 a",
        test_iid="u1 c, u3 b, u3 c",
    )
    expected = {
        "novelty@1": (np.log2(7 / 1) + np.log2(7 / 2)) / 2,
        "rarityrecall@1": (1 + (1 / 3) / (1 / 3 + 1 / 2)) / 2,
    }
    predictions = split.pool_iid[:2].assign(score=1)
    for results in (
        run(split, models="pop", cutoffs=1, metrics=example_metrics),
        evaluate(split, predictions, "external", cutoffs=1, metrics=example_metrics),
    ):
        assert results.set_index("metric")["value"][list(expected)].to_dict() == pytest.approx(
            expected
        )


def test_plugin_metric_selects_checkpoints_and_ranks_models(
    split, example_metrics, tmp_path, read_runs
):
    options = {"metrics": example_metrics, "validation_metric": "rarityrecall@10", "jobs": 2}
    results = run(split, models="pop,ease+logpop", out=tmp_path, report=False, **options)
    assert {record["validation_metric"] for record in read_runs(tmp_path)} == {"rarityrecall@10"}
    (comparison,) = compare(load_results(tmp_path), selection="iid", metric="rarityrecall@20")
    query = (
        "metric == 'rarityrecall@20' and selection == 'iid' and test == 'ood' and severity == 0.5"
    )
    expected = results.query(query)["value"].sort_values(ascending=False)
    assert comparison.summary()["ood"].tolist() == pytest.approx(expected.tolist())


class Undefined(AccuracyMetric):
    def compute_values(self, test):
        return np.full(len(test.relevant_counts), np.nan)


class PerItem(ListMetric):
    def compute_values(self, lists):
        return lists.items


class Recall(AccuracyMetric):
    pass


@pytest.mark.parametrize(
    ("metric", "message"),
    [(Undefined, "expected one finite value"), (PerItem, "expected one number")],
)
def test_run_fails_when_metric_returns_invalid_values(split, metric, message):
    with pytest.raises(RunsFailed, match=message):
        run(split, models="pop", metrics=[metric])


def test_resolve_plugin_metrics_rejects_name_collisions():
    assert resolve_plugin_metrics(["recall"]) == ()
    with pytest.raises(ShiftrecError, match="name of a built-in metric"):
        resolve_plugin_metrics([Recall])
    with pytest.raises(ShiftrecError, match="Two metrics are named 'undefined'"):
        resolve_plugin_metrics([Undefined, type("Undefined", (AccuracyMetric,), {})])


def test_resolve_validation_metric_accepts_name_file_class_and_entry_point(
    example_metrics, monkeypatch
):
    point = EntryPoint("installed", "shiftrec.metrics.accuracy:Recall", METRICS.group)
    monkeypatch.setattr(registry, "entry_points", EntryPoints([point]).select)
    references = ["NDCG@5", "recall", f"{example_metrics[1]}@10", Undefined, "installed@3"]
    names = ["ndcg@5", "recall@20", "rarityrecall@10", "undefined@20", "installed@3"]
    assert [resolve_validation_metric(reference).name for reference in references] == names


@pytest.mark.parametrize("reference", ["recall@0", "recall@1001", "snips_recall@20", "coverage@20"])
def test_resolve_validation_metric_rejects_invalid_kind_or_cutoff(reference):
    with pytest.raises(ShiftrecError, match="must be an accuracy metric"):
        resolve_validation_metric(reference)


class MeanRank(AccuracyMetric):
    def compute_values(self, test):
        return -np.bincount(test.users, test.ranks) / test.relevant_counts


def test_metric_value_is_independent_of_other_cutoffs(split):
    first, second = (
        run(split, models="pop", metrics=[MeanRank], cutoffs=cutoffs).query(
            "metric == 'meanrank@10'"
        )
        for cutoffs in ([10], [10, 100])
    )
    assert first["value"].tolist() == second["value"].tolist()
    assert first["value"].between(-11, -1).all()


class Writing(ListMetric):
    def compute_values(self, lists):
        return np.add(lists.item_degrees, 1, out=lists.item_degrees).mean()


def test_metric_cannot_write_to_shared_arrays(split):
    with pytest.raises(RunsFailed, match="read-only"):
        run(split, models="pop", metrics=[Writing])
