"""Recall, NDCG, precision, hit rate, MRR and MAP, as trec_eval defines them."""

import numpy as np

from ..common.arrays import FloatArray
from .base import AccuracyMetric, RankedTest


class Recall(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        return test.sum_hits() / test.relevant_counts


class NDCG(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        discounts = 1 / np.log2(np.arange(2, test.cutoff + 2))
        ideal_gains = discounts.cumsum()[np.minimum(test.relevant_counts, test.cutoff) - 1]
        return test.sum_hits(discounts[test.hit_ranks - 1]) / ideal_gains


class Precision(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        return test.sum_hits() / test.cutoff


class HitRate(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        return np.minimum(test.sum_hits(), 1)


class ReciprocalRank(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        return test.sum_hits((test.cumulative_hit_counts == 1) / test.hit_ranks)


class AveragePrecision(AccuracyMetric):
    def compute_values(self, test: RankedTest) -> FloatArray:
        return test.sum_hits(test.cumulative_hit_counts / test.hit_ranks) / test.relevant_counts
