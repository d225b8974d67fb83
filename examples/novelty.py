"""Two custom metrics.

shiftrec run simulated --metrics examples/novelty.py:Novelty,examples/novelty.py:RarityRecall
"""

import numpy as np

from shiftrec.metrics import AccuracyMetric, ListMetric, RankedTest, TopLists


class Novelty(ListMetric):
    """The mean self-information of the recommended items, in bits."""

    def compute_values(self, lists: TopLists) -> np.ndarray:
        probabilities = lists.item_degrees.clip(min=1) / lists.item_degrees.sum()
        return lists.average_item_values(-np.log2(probabilities))


class RarityRecall(AccuracyMetric):
    """Recall in which each test item has the weight 1 / (1 + its training degree)."""

    def compute_values(self, test: RankedTest) -> np.ndarray:
        return test.compute_weighted_recall(1 / (1 + test.item_degrees))
