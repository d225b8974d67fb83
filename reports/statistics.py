"""Confidence intervals and paired tests on score arrays of shape (n_seeds, n_users).

The variance of a mean has two components. The seed component is the variance of the per-seed
means, which already includes the noise that each seed adds to each user's score. Resampling users
would count that noise a second time, so it is subtracted from the user component. Each component
is then scaled by its own Student's t quantile (Banerjee's method for a sum of variances), which
maintains the nominal level even with two seeds.

The user component is the variance of the paired bootstrap over users, which has a closed form for
a mean. No samples are drawn, so an interval has no Monte Carlo error.
"""

from collections.abc import Sequence
from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from ..common.arrays import FloatArray

ALPHA = 0.05
POWER = 0.8
MIN_P_VALUE = 1e-12


class VarianceComponent(NamedTuple):
    """One source of error in a vector of means."""

    covariance: FloatArray
    degrees_of_freedom: int


def compute_drop(iid: float, ood: float) -> float:
    """Return (iid - ood) / iid, or NaN unless `iid` is positive."""
    return (iid - ood) / iid if iid > 0 else nan


def compute_drop_interval(
    iid: FloatArray, ood: FloatArray, alpha: float = ALPHA
) -> tuple[float, float]:
    """Return Fieller's interval: each drop d for which (1 - d) * iid - ood may have mean zero.

    Args:
        iid: Scores of shape (n_seeds, n_users).
        ood: Scores of the same seeds and users.
        alpha: One minus the confidence level.

    Returns:
        The lower and the upper bound. They are (-inf, 1) if the IID mean does not differ
        significantly from zero, and NaN if either test set has no hit.
    """
    iid_mean, ood_mean = float(iid.mean()), float(ood.mean())
    if iid_mean <= 0 or ood_mean <= 0 or iid.shape[1] < 2:
        return nan, nan
    margin = _compute_squared_margin(_estimate_components([np.stack([iid, ood])]), alpha)
    # The bounds of the ratio r = 1 - d are the roots of a * r**2 - 2 * b * r + c.
    a = iid_mean**2 - margin[0, 0]
    b = iid_mean * ood_mean - margin[0, 1]
    c = ood_mean**2 - margin[1, 1]
    if a <= 0:
        return -inf, 1.0
    root = sqrt(max(b * b - a * c, 0.0))
    return float(1 - (b + root) / a), float(min(1 - (b - root) / a, 1.0))


def linearize_drop(iid: FloatArray, ood: FloatArray) -> FloatArray:
    """Return values of shape (n_seeds, n_users) with the drop's mean and first-order variance."""
    ratio = ood.mean() / iid.mean()
    return 1 - ratio - (ood - ratio * iid) / iid.mean()


def compute_paired_p_value(first: FloatArray, second: FloatArray, *, same_seeds: bool) -> float:
    """Return the two-sided p-value for equal means, or NaN with fewer than two users.

    Args:
        first: Scores of shape (n_seeds, n_users).
        second: Scores of the same users. The number of seeds may differ.
        same_seeds: Whether to pair the seeds too, since two models may share a training.
    """
    if first.shape[1] < 2:
        return nan
    blocks = _build_difference_blocks(first, second, same_seeds)
    difference = sum(block.mean() for block in blocks)
    if abs(difference) < 1e-12:
        return 1.0
    components = _estimate_components([block[None] for block in blocks])

    def compute_excess_margin(log_alpha: float) -> float:
        return _compute_squared_margin(components, np.exp(log_alpha)).item() - difference**2

    min_log_alpha = np.log(MIN_P_VALUE)
    if compute_excess_margin(min_log_alpha) <= 0:
        return MIN_P_VALUE
    return float(np.exp(brentq(compute_excess_margin, min_log_alpha, 0.0)))


def compute_detectable_difference(
    first: FloatArray, second: FloatArray, *, same_seeds: bool, alpha: float = ALPHA
) -> float:
    """Return the true difference that `compute_paired_p_value` finds with probability `POWER`.

    It is the test's margin at the level `alpha`, plus the `POWER` quantile of the estimate's error.
    The other arguments are those of the test. With fewer than two users, the result is NaN.
    """
    if first.shape[1] < 2:
        return nan
    blocks = _build_difference_blocks(first, second, same_seeds)
    components = _estimate_components([block[None] for block in blocks])
    levels = alpha, 2 * (1 - POWER)
    return sum(sqrt(_compute_squared_margin(components, level).item()) for level in levels)


def apply_holm_correction(p_values: FloatArray) -> FloatArray:
    """Return Holm-adjusted p-values. A NaN stays NaN, and does not count as a hypothesis."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _build_difference_blocks(
    first: FloatArray, second: FloatArray, same_seeds: bool
) -> list[FloatArray]:
    """Return arrays with independent seeds, whose means sum to the difference of the means."""
    return [first - second] if same_seeds else [first, -second]


def _estimate_components(blocks: Sequence[FloatArray]) -> list[VarianceComponent]:
    """Return the variance components of the sum of the blocks' means.

    Args:
        blocks: Arrays of shape (n_quantities, n_seeds, n_users), with the same users and
            independent seeds.
    """
    user_count = blocks[0].shape[2]
    user_means_by_block = [block.mean(axis=1) for block in blocks]
    user_covariance = _estimate_covariance_of_mean(np.sum(user_means_by_block, axis=0))
    components = []
    for block, user_means in zip(blocks, user_means_by_block, strict=True):
        seed_count = block.shape[1]
        if seed_count > 1:
            seed_covariance = _estimate_covariance_of_mean(block.mean(axis=2))
            components.append(VarianceComponent(seed_covariance, seed_count - 1))
            residuals = block - user_means[:, None]
            residuals -= residuals.mean(axis=2, keepdims=True)
            residuals = residuals.reshape(len(block), -1)
            denominator = (seed_count - 1) * (user_count - 1) * seed_count * user_count
            user_covariance -= residuals @ residuals.T / denominator
    # The subtraction can give a negative eigenvalue if users differ by noise only.
    eigenvalues, eigenvectors = np.linalg.eigh(user_covariance)
    user_covariance = (eigenvectors * eigenvalues.clip(0)) @ eigenvectors.T
    return [*components, VarianceComponent(user_covariance, user_count - 1)]


def _estimate_covariance_of_mean(samples: FloatArray) -> FloatArray:
    return np.atleast_2d(np.cov(samples)) / samples.shape[1]


def _compute_squared_margin(components: Sequence[VarianceComponent], alpha: float) -> FloatArray:
    terms = [
        stdtrit(component.degrees_of_freedom, alpha / 2) ** 2 * component.covariance
        for component in components
    ]
    return np.sum(terms, axis=0)
