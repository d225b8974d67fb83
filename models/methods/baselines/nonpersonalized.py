"""Non-personalized baselines, which measure the accuracy of chance and of popularity alone."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from ....common.arrays import IndexArray
from ...base import Model
from ...config import Choice, Settings
from ...scorers import ScoreArray, Scorer


class Random(Model):
    """Uniform random scores, which depend only on the seed and the user's index."""

    def plain_scorer(self) -> Scorer:
        def score_users(users: IndexArray) -> ScoreArray:
            scores = np.empty((len(users), self.data.n_items), np.float32)
            for user, row in zip(users, scores, strict=True):
                np.random.default_rng([self.context.seed, user]).random(dtype=np.float32, out=row)
            return scores

        return score_users


class Popular(Model):
    """An item's score is its number of training interactions."""

    is_deterministic = True

    def compute_popularity(self) -> ScoreArray:
        """Return the scores of all users, of shape (n_items,)."""
        return self.data.item_degrees.astype(np.float32)

    def plain_scorer(self) -> Scorer:
        popularity = self.compute_popularity()
        return lambda users: np.tile(popularity, (len(users), 1))


class RecentlyPopularSettings(Settings):
    window: float = Field(0.1, gt=0, le=1)
    """The most recent fraction of the training interactions that is counted."""

    search: ClassVar = {"window": Choice((0.01, 0.02, 0.05, 0.1, 0.2, 0.5))}


class RecentlyPopular(Popular):
    """An item's score is its number of recent interactions. Overall popularity breaks ties."""

    Config = RecentlyPopularSettings
    needs = frozenset({"times"})
    is_deterministic = True

    def compute_popularity(self) -> ScoreArray:
        data, total_counts = self.data, super().compute_popularity()
        assert data.times is not None
        is_recent = data.times >= np.quantile(data.times, 1 - self.config.window)
        recent_counts = np.bincount(data.items[is_recent], minlength=data.n_items)
        return (recent_counts + total_counts / (total_counts.max() + 1)).astype(np.float32)
