"""Matched tests, which have the same users and the same number of interactions per user."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.util import hash_array

from ..common.arrays import FloatArray, IndexArray
from .interactions import (
    count_degrees,
    get_codes,
    is_in_frames,
    select_rows,
    select_warm_interactions,
)
from .sampling import HashSampler, hash_ids, rank_within_groups


@dataclass(frozen=True, eq=False)
class Matcher:
    """Draws both tests from the warm interactions of their pools.

    If `pool_ood` is None, both tests are drawn from `pool_iid`.
    """

    train: pd.DataFrame
    pool_iid: pd.DataFrame
    pool_ood: pd.DataFrame | None
    sampler: HashSampler
    purpose: str = "test"

    @cached_property
    def warm_iid(self) -> pd.DataFrame:
        return select_warm_interactions(self.pool_iid, self.train)

    @cached_property
    def warm_ood(self) -> pd.DataFrame:
        if self.pool_ood is None:
            return self.warm_iid
        return select_warm_interactions(self.pool_ood, self.train)

    @cached_property
    def _item_degrees(self) -> FloatArray:
        return count_degrees(self.train, "item").clip(min=1).astype(np.float64)

    def compute_sizes(self) -> IndexArray:
        """Return the number of interactions in either test, by user code."""
        iid_counts = count_degrees(self.warm_iid, "user")
        if self.pool_ood is None:
            # Rounding up would give a user with one interaction two identical tests.
            return iid_counts // 2
        return np.minimum(iid_counts, count_degrees(self.warm_ood, "user"))

    def draw_iid(self, sizes: IndexArray, draw_index: int = 0) -> pd.DataFrame:
        """Return a uniform sample of `sizes[user]` interactions per user from the IID pool."""
        pool, purpose = self.warm_iid, f"iid {self.purpose} {draw_index}"
        return select_rows(pool, self.sampler.sample_per_user(pool, sizes, purpose))

    def draw_ood(
        self, sizes: IndexArray, severity: float | None, draw_index: int = 0
    ) -> pd.DataFrame:
        """Return a sample from the OOD pool, with item weights of degree ** -severity.

        All severities use the same random numbers, so their samples differ by the weights alone.
        """
        pool, purpose = self.warm_ood, f"ood {self.purpose} {draw_index}"
        weights = np.power(self._item_degrees, -severity) if severity else None
        return select_rows(pool, self.sampler.sample_per_user(pool, sizes, purpose, weights))

    def match_bursts(self, bursts: pd.DataFrame | None, draw_index: int = 0) -> "Matcher":
        """Return a matcher whose pools hold equally many bursts of each user, drawn at random.

        A test from several bursts weights them by size, and a test from one burst does not.

        Args:
            bursts: As in `Split`. With None, the pools are unchanged.
        """
        if bursts is None:
            return self
        pools, burst_ranks, burst_counts = [], [], []
        for pool in (self.warm_iid, self.warm_ood):
            start_times = bursts["time"].to_numpy()[is_in_frames(bursts, pool)]
            pool = select_rows(pool, is_in_frames(pool, bursts))
            labels, hashes = pd.factorize(hash_ids(pool, "user") + hash_array(start_times))
            first_rows = select_rows(pool, ~pd.Index(labels).duplicated())
            sort_keys = self.sampler.draw_uniform(hashes, f"bursts {draw_index}")
            pools.append(pool)
            burst_ranks.append(rank_within_groups(get_codes(first_rows, "user"), sort_keys)[labels])
            burst_counts.append(count_degrees(first_rows, "user"))
        limits = np.minimum(*burst_counts)
        pool_iid, pool_ood = (
            select_rows(pool, ranks < limits[get_codes(pool, "user")])
            for pool, ranks in zip(pools, burst_ranks, strict=True)
        )
        return replace(self, pool_iid=pool_iid, pool_ood=pool_ood)


def draw_ood_validations(
    train: pd.DataFrame, valid_iid: pd.DataFrame, seed: int, severities: Sequence[float | None]
) -> dict[float | None, pd.DataFrame]:
    """Return the OOD validation at each severity, drawn from `valid_iid` as an OOD test is."""
    matcher = Matcher(train, valid_iid, None, HashSampler(seed), "validation")
    sizes = matcher.compute_sizes()
    return {severity: matcher.draw_ood(sizes, severity) for severity in severities}
