import numpy as np
import pytest

from shiftrec.common.arrays import compute_gini
from shiftrec.splits import make_split
from shiftrec.splits.statistics import sample_null_distances

DAY = 86_400


def test_measure_shift_equals_precomputed_values(build_predefined_dataset):
    train = [(user, "a", 0) for user in "wxyz"]
    train += [("u", "b", DAY), ("v", "c", 2 * DAY), ("w", "d", 0), ("x", "e", 5 * DAY)]
    dataset = build_predefined_dataset(
        train=train,
        test_iid=[("u", "a", DAY + 5), ("v", "a", DAY + 5)],
        test_ood=[("u", "c", 4 * DAY), ("v", "a", DAY + 5), ("u", "new", 0), ("x", "b", 0)],
    )
    measures = make_split(dataset, "given").measures
    expected = {
        "ood_scored_share": 2 / 4,
        "cold_share": 1 / 4,
        "degree_ratio": (1 + 4) / (4 + 4),
        "distance_iid": 1 / 2,
        "distance_ood": 3 / 8,
        "gini_train": 0.3,
        "gini_iid": 0.8,
        "tail_share_train": 1 / 2,
        "tail_share_iid": 0,
        "tail_share_ood": 1 / 2,
        "same_day_share_iid": 1 / 2,
        "same_day_share_ood": 0,
        "time_gap_days": (3 - 1 + 5 / DAY) / 2,
        "future_share": (1 / 8 + 2 / 8 + 3 / 8 + 3 / 8) / 4,
    }
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_compute_gini_equals_half_relative_mean_difference():
    counts = np.random.default_rng(0).geometric(0.1, 50)
    assert compute_gini(counts) == pytest.approx(
        np.abs(counts[:, None] - counts).mean() / counts.mean() / 2
    )


def test_sample_null_distances_match_distance_between_iid_samples():
    generator = np.random.default_rng(0)
    probabilities = generator.dirichlet(np.ones(2000))
    train_degrees, test_degrees = (
        generator.multinomial(20_000, probabilities),
        generator.multinomial(4000, probabilities),
    )
    distance = np.abs(train_degrees / 20_000 - test_degrees / 4000).sum() / 2
    assert sample_null_distances(train_degrees, test_degrees).mean() == pytest.approx(
        distance, rel=0.06
    )
