"""Coverage and false positive rates of the report's statistics: python speed/intervals.py"""

import numpy as np
import pandas as pd

from shiftrec.common.arrays import FloatArray
from shiftrec.reports.statistics import (
    ALPHA,
    compute_drop_interval,
    compute_paired_p_value,
    linearize_drop,
)

USER_COUNT, ITEMS_PER_USER = 500, 4
IID_MEAN, OOD_MEAN = 0.2, 0.14
CASES = [(1, 0), (2, 0), (2, 0.1), (3, 0), (3, 0.1), (5, 0), (5, 0.1)]
"""Pairs of `seed_count` and `seed_std`."""


def sample_user_effects(rng: np.random.Generator) -> FloatArray:
    """Return each user's factor on the hit rate, with mean 1."""
    return rng.gamma(4, 1 / 4, USER_COUNT)


def simulate_scores(
    rng: np.random.Generator,
    seed_count: int,
    seed_std: float,
    user_effects: FloatArray | None = None,
) -> list[FloatArray]:
    """Return the IID and the OOD recall, each of shape (seed_count, USER_COUNT).

    Most of a user's items hit or miss under every seed, and the others are resampled per seed.

    Args:
        seed_std: The standard deviation of each seed's factor on a test set's hit rate.
        user_effects: The result of `sample_user_effects`. By default, a new sample.
    """
    user_effects = sample_user_effects(rng) if user_effects is None else user_effects
    shape, scores = (seed_count, USER_COUNT, ITEMS_PER_USER), []
    for mean in (IID_MEAN, OOD_MEAN):
        uniforms = np.where(rng.random(shape) < 0.2, rng.random(shape), rng.random(shape[1:]))
        hit_rates = mean * user_effects[:, None] * rng.normal(1, seed_std, (seed_count, 1, 1))
        scores.append((uniforms < hit_rates).mean(axis=2))
    return scores


def measure_coverage(
    seed_count: int, seed_std: float, trial_count: int, users_only: bool = False
) -> tuple[float, float]:
    """Return the fraction of intervals that contain the true drop, and their median width.

    Args:
        users_only: Whether to average over seeds first, which ignores the seed variance.
    """
    rng, intervals = np.random.default_rng(seed_count), []
    for _ in range(trial_count):
        scores = simulate_scores(rng, seed_count, seed_std)
        if users_only:
            scores = [matrix.mean(axis=0, keepdims=True) for matrix in scores]
        intervals.append(compute_drop_interval(scores[0], scores[1]))
    (low, high), true_drop = np.transpose(intervals), 1 - OOD_MEAN / IID_MEAN
    return float(np.mean((low <= true_drop) & (true_drop <= high))), float(np.median(high - low))


def measure_false_positive_rates(
    seed_count: int, other_seed_count: int, seed_std: float, trial_count: int
) -> FloatArray:
    """Return how often two equal models differ significantly in OOD score, and in drop."""
    rng, p_values = np.random.default_rng(seed_count), []
    same_seeds = seed_count == other_seed_count
    for _ in range(trial_count):
        user_effects = sample_user_effects(rng)
        first, second = (
            simulate_scores(rng, count, seed_std, user_effects)
            for count in (seed_count, other_seed_count)
        )
        pairs = (first[1], second[1]), (linearize_drop(*first), linearize_drop(*second))
        p_values.append([compute_paired_p_value(*pair, same_seeds=same_seeds) for pair in pairs])
    return np.mean(np.array(p_values) < ALPHA, axis=0)


if __name__ == "__main__":
    trial_count = 2000
    rows = {
        (seed_count, seed_std): [
            *measure_coverage(seed_count, seed_std, trial_count),
            *measure_coverage(seed_count, seed_std, trial_count, users_only=True),
            *measure_false_positive_rates(seed_count, seed_count, seed_std, trial_count),
        ]
        for seed_count, seed_std in CASES
    }
    columns = ["coverage", "width", "users only", "width", "FPR, OOD", "FPR, drop"]
    print((100 * pd.DataFrame(rows, columns).T).round(1).rename_axis(["seeds", "sd"]).to_string())
