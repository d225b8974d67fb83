"""Inverse propensities, for self-normalized IPS recall."""

import pandas as pd

from ...common.arrays import FloatArray
from ...models.recommender.ground_truth import GroundTruth
from ...splits import Split

POPULARITY_EXPONENT = 0.5


class PropensityModel:
    """The dataset's propensities if they cover the IID pool, or else a power of popularity."""

    def __init__(self, split: Split, max_item_degree: int) -> None:
        self._table, self._max_item_degree = split.propensities, max_item_degree
        self._uses_table = (
            self._table is not None and (self._look_up_pairs(split.pool_iid) > 0).all()
        )
        estimate = f"(training degree / largest degree) ^ {POPULARITY_EXPONENT}"
        self.name = "the dataset's own" if self._uses_table else estimate

    def compute_weights(self, truth: GroundTruth) -> FloatArray:
        """Return the inverse propensity of each interaction, of shape (n_interactions,)."""
        if self._uses_table:
            return 1 / self._look_up_pairs(truth.interactions)
        return (self._max_item_degree / truth.item_degrees.clip(min=1)) ** POPULARITY_EXPONENT

    def _look_up_pairs(self, pairs: pd.DataFrame) -> FloatArray:
        return pairs[["user", "item"]].merge(self._table, how="left")["propensity"].to_numpy(float)
