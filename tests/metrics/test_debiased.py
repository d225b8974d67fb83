import numpy as np
import pandas as pd
import pytest

from shiftrec.metrics.debiased import ExposedAUC, ExposedNDCG, compute_effective_sample_size


def test_effective_sample_size_matches_hand_computed_values():
    assert compute_effective_sample_size(np.full(7, 3.0)) == pytest.approx(7)
    assert compute_effective_sample_size(np.array([1.0, 3.0])) == pytest.approx(1.6)


def test_exposure_metrics_match_hand_computed_values():
    rows = [(0, True, 3), (0, False, 2), (0, False, 1), (0, True, 1), (2, True, 0)]
    pairs = pd.DataFrame(rows, columns=["user", "relevant", "score"])
    auc, ndcg = ExposedAUC().compute_values(pairs), ExposedNDCG().compute_values(pairs)
    assert auc.to_dict() == pytest.approx({0: 2.5 / 4, 2: np.nan}, nan_ok=True)
    expected = (1 + 1 / np.log2(5)) / (1 + 1 / np.log2(3))
    assert ndcg.to_dict() == pytest.approx({0: expected, 2: 1})
