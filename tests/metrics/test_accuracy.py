import numpy as np
import pytest

from shiftrec.metrics import RankedTest
from shiftrec.metrics.registry import METRICS

MISSED_RANK = 99


def compute_user_metrics(ranks, cutoff):
    zeros = np.zeros(len(ranks), int)
    test = RankedTest(users=zeros, ranks=np.array(ranks), item_degrees=zeros, cutoff=cutoff)
    classes = {name: METRICS.resolve_class(name).cls for name in METRICS}
    return {
        n: cls().compute_values(test).item() for n, cls in classes.items() if cls.kind == "accuracy"
    }


def test_ndcg_normalizes_by_number_of_test_items():
    assert compute_user_metrics([1, MISSED_RANK, MISSED_RANK], 3)["ndcg"] == pytest.approx(
        0.4693, abs=5e-5
    )
    assert compute_user_metrics([2], 3)["ndcg"] == pytest.approx(0.6309, abs=5e-5)


def test_accuracy_metrics_match_hand_computed_values():
    ndcg = (1 / np.log2(3) + 1 / np.log2(5)) / (1 + 1 / np.log2(3) + 1 / 2)
    expected = {"recall": 2 / 3, "ndcg": ndcg, "precision": 0.4, "hit": 1, "mrr": 0.5, "map": 1 / 3}
    assert compute_user_metrics([4, MISSED_RANK, 2], 5) == pytest.approx(expected)
