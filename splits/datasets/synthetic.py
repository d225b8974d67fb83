"""A simulator of interactions with a known causal model.

    attributes -> preference -> relevance --+
                      |                     +-> interaction
    visibility -------+-------> exposure ---+
    environment(t) -----------> time of exposure

An interaction occurs if an item is relevant to a user and the user is exposed to it. Relevance is
constant. The environment determines when each item is exposed, so popularity drifts over time.
"""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, softmax
from scipy.stats import zscore

from ...common.arrays import BoolArray, FloatArray, IndexArray
from ...common.errors import ShiftrecError
from ..dataset import Dataset
from ..interactions import SECONDS_PER_DAY
from .latent_factors import LatentFactors, sample_latent_factors, sample_side_information

START_TIMESTAMP = 1_577_836_800
"""2020-01-01 UTC."""
PERIOD_COUNT = 24
PERIOD_SECONDS = 30 * SECONDS_PER_DAY
MAX_PAIR_COUNT = 20_000_000
MAX_PROPENSITY = 0.8


def simulate(
    seed: int = 0,
    n_users: int = 1000,
    n_items: int = 600,
    drift: float = 1.0,
    rows_per_user: float = 30,
    exposed_per_user: int = 40,
    false_link_share: float = 0.2,
) -> Dataset:
    """Generate a dataset from a known causal model.

    Args:
        drift: The scale of the change in item popularity over time. It affects only the
            timestamps, which are uniform at 0.
        rows_per_user: The mean number of interactions per user. The result has fewer if too few
            items are relevant.
        exposed_per_user: The number of randomly exposed items per user in `unbiased`.
        false_link_share: The probability that a social link goes to a uniformly random user.
    Returns:
        A dataset with timestamps, all side information, true propensities and an unbiased sample.
    Raises:
        ShiftrecError: If an argument is out of range.
    """
    if min(n_users, n_items) < 2 or n_users * n_items > MAX_PAIR_COUNT:
        raise ShiftrecError(
            f"Cannot simulate `n_users={n_users}` and `n_items={n_items}`; expected at least 2 of "
            f"each, and a product of at most {MAX_PAIR_COUNT:,}."
        )
    for name, value, is_valid, expected in (
        ("seed", seed, seed >= 0, "at least 0"),
        ("drift", drift, drift >= 0, "at least 0"),
        ("rows_per_user", rows_per_user, rows_per_user > 0, "more than 0"),
        ("exposed_per_user", exposed_per_user, exposed_per_user > 0, "more than 0"),
        ("false_link_share", false_link_share, 0 <= false_link_share < 1, "a value in [0, 1)"),
    ):
        if not is_valid:
            raise ShiftrecError(f"Cannot simulate with `{name}={value}`; expected {expected}.")
    factor_rng, event_rng, time_rng, unbiased_rng, side_rng = np.random.default_rng(seed).spawn(5)
    factors = sample_latent_factors(n_users, n_items, factor_rng)
    preferences = zscore(factors.affinity, axis=1)
    is_relevant = event_rng.random(preferences.shape) < expit(3 * (preferences - 0.9))
    propensities = _sample_propensities(
        preferences, is_relevant, rows_per_user * n_users, event_rng
    )
    is_exposed = event_rng.random(preferences.shape) < propensities
    user_indices, item_indices = np.nonzero(is_relevant & is_exposed)
    pairs = factors.decode_pairs(user_indices, item_indices)
    return Dataset(
        name="simulated",
        log=pairs.assign(time=_sample_timestamps(factors, item_indices, drift, time_rng)),
        unbiased=_sample_random_exposure(factors, is_relevant, exposed_per_user, unbiased_rng),
        propensities=pairs.assign(propensity=propensities[user_indices, item_indices]),
        side=sample_side_information(factors, false_link_share, side_rng),
        counts={"rows": len(pairs)},
        simulated=True,
    )


def _sample_propensities(
    preferences: FloatArray, is_relevant: BoolArray, target_count: float, rng: np.random.Generator
) -> FloatArray:
    """Return exposure probabilities of shape (n_users, n_items).

    They increase with user activity, item visibility and preference (self-selection), and are
    scaled so that the expected number of interactions is `target_count`, if that is attainable.
    """
    n_users, n_items = preferences.shape
    exposure_rates = np.outer(rng.lognormal(0, 0.6, n_users), rng.lognormal(0, 1.6, n_items))
    exposure_rates *= np.exp(0.5 * preferences)

    def compute_probabilities(rates: FloatArray, log_scale: float) -> FloatArray:
        return -MAX_PROPENSITY * np.expm1(-np.exp(log_scale) * rates)

    relevant_rates = exposure_rates[is_relevant]
    target_count = min(target_count, 0.7 * MAX_PROPENSITY * len(relevant_rates))
    log_scale = brentq(
        lambda scale: compute_probabilities(relevant_rates, scale).sum() - target_count, -60, 60
    )
    return compute_probabilities(exposure_rates, log_scale)


def _sample_timestamps(
    factors: LatentFactors, item_indices: IndexArray, drift: float, rng: np.random.Generator
) -> FloatArray:
    """Sample interaction times, whose log-rate sums an item's and a genre's random walk."""
    steps = rng.normal(0, 0.45, (len(factors.genres), PERIOD_COUNT))
    steps += rng.normal(0, 0.2, (factors.genres.max() + 1, PERIOD_COUNT))[factors.genres]
    period_cdf = softmax(drift * steps.cumsum(axis=1), axis=1).cumsum(axis=1)
    periods = (rng.random((len(item_indices), 1)) > period_cdf[item_indices, :-1]).sum(axis=1)
    return START_TIMESTAMP + np.floor((periods + rng.random(len(item_indices))) * PERIOD_SECONDS)


def _sample_random_exposure(
    factors: LatentFactors, is_relevant: BoolArray, items_per_user: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Return `user`, `item` and `relevant` for a uniform sample of items for each user."""
    is_exposed = np.broadcast_to(
        np.arange(is_relevant.shape[1]) < items_per_user, is_relevant.shape
    )
    user_indices, item_indices = np.nonzero(rng.permuted(is_exposed, axis=1))
    pairs = factors.decode_pairs(user_indices, item_indices)
    return pairs.assign(relevant=is_relevant[user_indices, item_indices])
