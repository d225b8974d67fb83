"""Popularity, tail fraction, coverage and Gini coefficient of the recommended items."""

import numpy as np

from ..common.arrays import FloatArray, compute_gini
from .base import ListMetric, TopLists


class Popularity(ListMetric):
    def compute_values(self, lists: TopLists) -> FloatArray:
        return lists.average_item_values(lists.item_degrees)


class TailFraction(ListMetric):
    def compute_values(self, lists: TopLists) -> FloatArray:
        return lists.average_item_values(lists.is_tail)


class Coverage(ListMetric):
    def compute_values(self, lists: TopLists) -> float:
        return float(np.mean(lists.candidate_counts > 0))


class Gini(ListMetric):
    def compute_values(self, lists: TopLists) -> float:
        return compute_gini(lists.candidate_counts)
