"""The tests of a split, in the indices of one trained model."""

from functools import cached_property

import numpy as np
import pandas as pd

from ...common.records import SnipsRecord
from ...metrics.debiased import compute_effective_sample_size
from ...models.ranking import ExclusionMask
from ...models.recommender.ground_truth import GroundTruth, encode_warm_pairs
from ...splits import Split, TestSet
from ...splits.indexing import IdIndex
from .groups import (
    Subgroup,
    compute_item_terciles,
    compute_user_terciles,
    list_degree_groups,
    list_time_groups,
)
from .propensities import PropensityModel

TestKey = tuple[str, bool, float | None]


def get_test_key(test: TestSet) -> TestKey:
    """Return a key that is equal for equal tests. All severities share one matched IID test."""
    return test.test, test.matched, test.severity if test.test == "ood" else None


class IndexedTests:
    """Everything about a split's tests that is independent of a ranking."""

    def __init__(self, split: Split, id_index: IdIndex, mask: ExclusionMask, draws: int) -> None:
        self.split, self.id_index, self.mask = split, id_index, mask
        self.all_tests = [test for test in split.get_test_sets(draws) if len(test.draws[0])]
        matched = [t for t in self.all_tests if t.matched and t.severity == split.severity]
        primary = matched or [test for test in self.all_tests if not test.matched]
        self.primary_tests = {test.test: test for test in primary}
        users, items = encode_warm_pairs(split.train, id_index)
        self.user_degrees = np.bincount(users, minlength=len(id_index.user_ids))
        self.item_degrees = np.bincount(items, minlength=len(id_index.item_ids))
        self.user_terciles = compute_user_terciles(self.user_degrees)
        self.item_terciles = compute_item_terciles(self.item_degrees)
        self.propensity_model = PropensityModel(split, self.item_degrees.max())
        self._first_draws: dict[TestKey, GroundTruth] = {}

    def get_ground_truth(self, test: TestSet, draw: int = 0) -> GroundTruth:
        """Return one draw of `test`. Only the first draw is kept in memory."""
        if draw:
            return GroundTruth(test.draws[draw], self.id_index, self.item_degrees)
        if (key := get_test_key(test)) not in self._first_draws:
            self._first_draws[key] = GroundTruth(test.draws[0], self.id_index, self.item_degrees)
        return self._first_draws[key]

    @cached_property
    def exposed_pairs(self) -> pd.DataFrame:
        """The warm randomly exposed pairs as `user`, `item`, `relevant`, sorted by indices."""
        exposed = self.split.exposed
        if exposed is None:
            exposed = self.split.train[:0].assign(relevant=False)
        users, items = self.id_index.encode_pairs(exposed)
        is_warm = np.minimum(users, items) >= 0
        is_warm &= (self.user_degrees[users] > 0) & (self.item_degrees[items] > 0)
        columns = {"user": users, "item": items, "relevant": exposed["relevant"].to_numpy(bool)}
        return pd.DataFrame(columns)[is_warm].sort_values(["user", "item"])

    def list_subgroups(self, test: TestSet) -> list[Subgroup]:
        """Return the subgroups of the first draw of `test`."""
        truth, future = self.get_ground_truth(test), self.primary_tests.get("ood")
        groups = list(list_degree_groups(truth, self.item_terciles, self.user_terciles))
        if self.split.cut is not None and future is not None:
            groups += list_time_groups(truth, self.get_ground_truth(future), self.split.cut)
        return groups

    def describe_snips(self) -> SnipsRecord | None:
        """Return the propensity model and the sample size of the primary IID test, if any."""
        if "iid" not in self.primary_tests:
            return None
        truth = self.get_ground_truth(self.primary_tests["iid"])
        weights = self.propensity_model.compute_weights(truth)
        return SnipsRecord(
            propensity_model=self.propensity_model.name,
            effective_sample_size=compute_effective_sample_size(weights),
            rows=len(weights),
        )
