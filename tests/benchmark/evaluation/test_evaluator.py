import numpy as np
import pandas as pd
import pytest
import pytrec_eval

from shiftrec.benchmark import run
from shiftrec.metrics.registry import METRICS
from shiftrec.splits import make_split, simulate

TREC_MEASURES = {
    "recall": "recall",
    "ndcg": "ndcg_cut",
    "precision": "P",
    "hit": "success",
    "map": "map_cut",
}


@pytest.mark.parametrize("shift", ["popularity", "temporal"])
def test_stored_results_match_trec_eval_on_stored_lists(shift, dataset, tmp_path, read_runs):
    split = make_split(dataset, shift)
    results = run(split, models="itemknn", out=tmp_path, report=False)
    ranked = pd.read_parquet(read_runs(tmp_path)[0]["directory"] / "ranked.parquet")
    assert ranked.merge(split.get_seen_pairs().astype(str)).empty
    results = results[results.selection == "iid"].fillna({"severity": -1})
    stored = results.set_index(["test", "severity", "matched", "metric"]).value.to_dict()
    for cutoff in (10, 20):
        top = ranked[ranked["rank"] <= cutoff].groupby("user")
        lists = {user: dict(zip(rows.item, -1.0 * rows["rank"], strict=True)) for user, rows in top}
        names = {metric: f"{measure}_{cutoff}" for metric, measure in TREC_MEASURES.items()} | {
            "mrr": "recip_rank"
        }
        for test_set in split.get_test_sets():
            truth = {
                user: dict.fromkeys(rows.item, 1)
                for user, rows in test_set.draws[0].groupby("user")
            }
            actual = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(lists)
            key = (
                test_set.test,
                -1 if test_set.severity is None else test_set.severity,
                test_set.matched,
            )
            for metric, measure in names.items():
                # A cold user has no list, and counts as zero.
                expected = sum(user[measure] for user in actual.values()) / len(truth)
                assert stored[*key, f"{metric}@{cutoff}"] == pytest.approx(expected, abs=1e-9)


def test_metrics_match_hand_computed_values_with_cold_interactions(
    parse_split, tmp_path, read_runs
):
    # Degrees: a 4, b 2, c 1. The one-item lists are u1: c, u2: c, u3: b, u4: b.
    split = parse_split(
        train="u1 a, u2 a, u3 a, u4 a, u1 b, u2 b, u5 c",
        valid_iid="u5 a",
        test_iid="u1 c, u3 b, u3 c, u4 new, stranger a",
    )
    results = run(split, models="pop", cutoffs=1, out=tmp_path, report=False).set_index("metric")
    b, c = (4 / 2) ** 0.5, 4**0.5
    expected = {
        "recall@1": (1 + 1 / 2) / 4,
        "snips_recall@1": (1 + b / (b + c)) / 4,
        "popularity@1": (1 + 2 + 2) / 3,
        "tail@1": 1 / 3,
        "coverage@1": 2 / 3,
        "gini@1": 4 / 9,
    }
    assert results.value[list(expected)].to_dict() == pytest.approx(expected)
    assert results.users["recall@1"] == 4
    (record,) = read_runs(tmp_path)
    groups = pd.read_parquet(record["directory"] / "groups.parquet").set_index("group")
    assert groups.value[["head", "middle", "tail"]].tolist() == pytest.approx([0, 1, 1 / 3])
    assert "degree" in record["snips"]["propensity_model"]


def test_evaluator_averages_user_metrics_over_draws(split, tmp_path, read_runs):
    results = run(split, models="pop", draws=3, out=tmp_path, report=False)
    ranked = pd.read_parquet(read_runs(tmp_path)[0]["directory"] / "ranked.parquet")
    (test_set,) = [
        test for test in split.get_test_sets(3) if (test.test, test.severity) == ("ood", 2)
    ]
    actual = [rows.astype(str).merge(ranked, how="left") for rows in test_set.draws]
    recalls = [rows["rank"].notna().groupby(rows.user).mean().mean() for rows in actual]
    stored = results.query("test == 'ood' and severity == 2 and metric == 'recall@20'").value
    assert len(set(recalls)) == 3
    assert stored.tolist() == pytest.approx([np.mean(recalls)] * 2)


def test_exposure_run_stores_all_metrics_and_pairwise_auc(dataset):
    split = make_split(dataset, "exposure")
    results = run(split, models="pop", cutoffs=20).query("selection == 'iid'")
    assert set(results.metric) == {f"{name}@20" for name in METRICS if "exposed" not in name} | {
        "exposed_ndcg@5",
        "exposed_auc",
    }
    degrees = split.train.item.value_counts()
    exposed = split.exposed.assign(score=degrees[split.exposed.item].to_numpy()).query("score > 0")
    pairs = exposed[exposed.relevant].merge(exposed[~exposed.relevant], on="user")
    expected = (np.sign(pairs.score_x - pairs.score_y) / 2 + 0.5).groupby(pairs.user).mean().mean()
    assert results.query("metric == 'exposed_auc'").value.item() == pytest.approx(expected)


def test_snips_recall_is_closer_to_unbiased_recall_than_plain_recall():
    for seed in range(3):
        results = run(simulate(seed, n_users=400, n_items=300), shift="exposure", models="itemknn")
        values = (
            results.query("selection == 'iid' and not matched").set_index(["test", "metric"]).value
        )
        truth = values["ood", "recall@20"]
        assert abs(values["iid", "snips_recall@20"] - truth) < abs(
            values["iid", "recall@20"] - truth
        )
