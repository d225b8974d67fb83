import numpy as np
import pytest

from shiftrec.splits import HashSampler
from shiftrec.splits.sampling import rank_within_groups, scale_counts, select_smallest_keys


def test_compute_sort_keys_depends_only_on_pair_seed_and_purpose(build_frame):
    pairs = [("u", "a"), ("u", "b"), ("v", "a")]
    frame, other_frame = build_frame(pairs), build_frame([("t", "0"), *reversed(pairs)])
    keys = HashSampler(0).compute_sort_keys(frame, "test")
    assert list(HashSampler(0).compute_sort_keys(other_frame, "test")[:0:-1]) == list(keys)
    assert not set(keys) & set(HashSampler(1).compute_sort_keys(frame, "test"))
    assert not set(keys) & set(HashSampler(0).compute_sort_keys(frame, "other"))


def test_rank_within_groups_orders_by_key_and_then_by_tie_breaker():
    groups, keys = np.array([1, 0, 1, 1, 0]), np.array([5.0, 9.0, 5.0, 1.0, 2.0])
    tie_breakers = np.array([0.9, 0.0, 0.1, 0.95, 0.5])
    assert list(rank_within_groups(groups, keys, tie_breakers)) == [2, 1, 1, 0, 0]


@pytest.mark.parametrize(("fraction", "expected"), [(0, []), (0.5, [1, 3]), (1, [0, 1, 2, 3])])
def test_select_smallest_keys_selects_fraction(fraction, expected):
    mask = select_smallest_keys(np.array([0.7, 0.2, 0.9, 0.4]), fraction)
    assert list(np.flatnonzero(mask)) == expected


def test_scale_counts_rounds_halves_up():
    assert list(scale_counts(0.1, np.array([4, 5, 15, 25]))) == [0, 1, 2, 3]
