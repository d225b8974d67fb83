"""Metrics that account for exposure."""

import numpy as np
import pandas as pd

from ..common.arrays import FloatArray
from .accuracy import NDCG
from .base import AccuracyMetric, ExposureMetric, RankedTest


class SnipsRecall(AccuracyMetric):
    """Recall with self-normalized inverse propensity weights."""

    kind = "debiased"

    def is_applicable(self, test: RankedTest) -> bool:
        return test.inverse_propensities is not None

    def compute_values(self, test: RankedTest) -> FloatArray:
        assert test.inverse_propensities is not None
        return test.compute_weighted_recall(test.inverse_propensities)


class ExposedNDCG(ExposureMetric):
    cutoff = 5

    def compute_values(self, pairs: pd.DataFrame) -> pd.Series:
        by_user, is_relevant = pairs.groupby("user"), pairs["relevant"].to_numpy()
        users = by_user.ngroup().to_numpy()[is_relevant]
        ranks = by_user.cumcount().to_numpy()[is_relevant] + 1
        test = RankedTest(users, ranks, item_degrees=np.zeros_like(users), cutoff=self.cutoff)
        return pd.Series(NDCG().compute_values(test), pairs["user"].unique())


class ExposedAUC(ExposureMetric):
    def compute_values(self, pairs: pd.DataFrame) -> pd.Series:
        return compute_group_auc(pairs["score"], pairs["relevant"], pairs["user"])


def compute_effective_sample_size(weights: FloatArray) -> float:
    """Return Kish's effective sample size of `weights`."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def compute_group_auc(scores: pd.Series, is_positive: pd.Series, groups: pd.Series) -> pd.Series:
    """Return each group's probability that a positive outscores a negative, with ties as 0.5.

    The result is indexed by group, and is NaN for a group that lacks either class.
    """
    positive_counts = is_positive.groupby(groups).sum()
    pair_counts = positive_counts * (~is_positive).groupby(groups).sum()
    rank_sums = (scores.groupby(groups).rank() * is_positive).groupby(groups).sum()
    win_counts = rank_sums - positive_counts * (positive_counts + 1) / 2
    return win_counts / pair_counts.where(pair_counts > 0)
