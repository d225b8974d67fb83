from math import inf, isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from intervals import (
    CASES,
    USER_COUNT,
    measure_coverage,
    measure_false_positive_rates,
    simulate_scores,
)
from scipy import stats

from shiftrec.reports.statistics import (
    apply_holm_correction,
    compute_detectable_difference,
    compute_drop,
    compute_drop_interval,
    compute_paired_p_value,
    linearize_drop,
)

TRIAL_COUNT = 400


@pytest.mark.parametrize("seed_count, seed_std", CASES)
def test_drop_interval_covers_true_drop_at_nominal_level(seed_count, seed_std):
    coverage, _ = measure_coverage(seed_count, seed_std, TRIAL_COUNT)
    assert 0.93 <= coverage <= (0.97 if seed_count == 5 and not seed_std else 1)


@pytest.mark.parametrize("seed_std", [0, 0.1])
@pytest.mark.parametrize("seed_counts", [(2, 2), (3, 3), (5, 3)])
def test_paired_p_value_keeps_false_positive_rate_for_equal_models(seed_counts, seed_std):
    assert measure_false_positive_rates(*seed_counts, seed_std, TRIAL_COUNT).max() <= 0.07


def test_paired_p_value_is_small_for_different_means():
    iid, ood = simulate_scores(np.random.default_rng(0), 5, 0)
    assert compute_paired_p_value(iid, ood, same_seeds=True) < 0.001
    assert compute_paired_p_value(iid, ood[:3], same_seeds=False) < 0.01


def test_drop_interval_equals_paired_bootstrap_with_one_seed():
    iid, ood = simulate_scores(np.random.default_rng(1), 1, 0)
    expected = stats.bootstrap(
        (iid[0], ood[0]),
        lambda a, b, axis: 1 - b.mean(axis) / a.mean(axis),
        paired=True,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    assert compute_drop_interval(iid, ood) == pytest.approx(expected, abs=0.005)


def test_paired_p_value_equals_paired_t_test_with_one_seed():
    first, second = np.random.default_rng(2).normal(size=(2, 1, 40))
    expected = stats.ttest_rel(first[0], second[0]).pvalue
    assert compute_paired_p_value(first, second, same_seeds=True) == pytest.approx(expected)


def test_paired_p_value_equals_t_test_on_seeds_when_users_are_equal():
    seed_means = np.array([0.3, 0.1, 0.25])
    first, second = np.tile(seed_means[:, None], 50), np.zeros((3, 50))
    expected = stats.ttest_1samp(seed_means, 0).pvalue
    assert compute_paired_p_value(first, second, same_seeds=True) == pytest.approx(expected)


def test_drop_interval_does_not_narrow_when_deterministic_seed_is_repeated():
    iid, ood = simulate_scores(np.random.default_rng(3), 1, 0)
    repeated = compute_drop_interval(iid.repeat(5, axis=0), ood.repeat(5, axis=0))
    assert repeated == pytest.approx(compute_drop_interval(iid, ood))


def test_statistics_are_undefined_or_unbounded_for_scores_near_zero():
    no_hit, one_hit, many_hits = np.zeros((1, 200)), np.eye(1, 200), np.tile([0.0, 1.0], (1, 100))
    assert isnan(compute_drop(0, 0.1)) and isnan(compute_drop(0, 0))
    assert np.isnan(compute_drop_interval(no_hit, many_hits)).all()
    assert np.isnan(compute_drop_interval(many_hits, no_hit)).all()
    assert compute_drop_interval(one_hit, many_hits) == (-inf, 1)
    assert compute_paired_p_value(many_hits, many_hits, same_seeds=True) == 1


def test_holm_correction_matches_worked_example_with_nan():
    adjusted = apply_holm_correction(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


@given(st.integers(0, 1000), st.integers(1, 4))
def test_drop_interval_contains_estimate_in_any_user_order(seed, seed_count):
    rng = np.random.default_rng(seed)
    iid, ood = simulate_scores(rng, seed_count, 0.05)
    low, high = compute_drop_interval(iid, ood)
    order = rng.permutation(USER_COUNT)
    assert low < compute_drop(iid.mean(), ood.mean()) < high <= 1
    assert compute_drop_interval(iid[:, order], ood[:, order]) == pytest.approx((low, high))
    assert linearize_drop(iid, ood).mean() == pytest.approx(1 - ood.mean() / iid.mean())


@pytest.mark.parametrize(("seed_count", "seed_std"), [(1, 0), (5, 0), (5, 0.02)])
def test_detectable_difference_is_found_in_about_80_percent_of_studies(seed_count, seed_std):
    rng, zeros = np.random.default_rng(0), np.zeros((seed_count, 100))
    shapes = {(100,): 0.1, (seed_count, 1): seed_std, zeros.shape: 0.1}
    studies = [sum(rng.normal(0, std, shape) for shape, std in shapes.items()) for _ in range(400)]
    effect = np.median([compute_detectable_difference(s, zeros, same_seeds=True) for s in studies])
    p_values = [compute_paired_p_value(s + effect, zeros, same_seeds=True) for s in studies]
    assert 0.72 < np.mean(np.less(p_values, 0.05)) < 0.88
