import numpy as np
import pytest

from shiftrec.benchmark import run
from shiftrec.splits import simulate


def test_popularity_scores_count_training_interactions(
    build_model, build_data_from_matrix, compute_scores
):
    data = build_data_from_matrix([[1, 1, 0], [1, 1, 0], [1, 0, 1]], times=np.arange(6.0))
    assert compute_scores(build_model("pop", data)).tolist() == [[3, 2, 1]] * 3
    recent_scores = compute_scores(build_model("recentpop", data, window=0.3))
    assert recent_scores[0].tolist() == [1.75, 0.5, 1.25]


def test_popularity_recall_equals_chance_on_item_balanced_test_set():
    results = run(simulate(), shift="macr", per_item=1, models="pop")
    unmatched = results.query("metric == 'recall@20' and not matched and selection == 'iid'")
    recall, chance = unmatched.set_index("test")["value"], 20 / 580
    assert recall["iid"] > 4 * chance
    assert recall["ood"] == pytest.approx(chance, rel=0.5)
