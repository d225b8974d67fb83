"""Validation scores for each selection criterion. No test interaction is read."""

import numpy as np

from ...common.errors import ShiftrecError
from ...metrics.registry import ValidationMetric
from ...splits.indexing import IdIndex
from ..ranking import Ranker
from ..scorers import Scorer
from .ground_truth import GroundTruth, build_exclusion_mask
from .inputs import FitInputs

MAX_USERS = 5_000


class Validator:
    """Computes a metric for each selection criterion, from one ranking of a fixed user sample.

    Only training interactions are masked. The part of the validation pool that an OOD sample
    omits stays in the ranking, as the unsampled part of the test pool does at test time.

    Args:
        seed: The seed that breaks ties between scores.
    """

    def __init__(
        self,
        inputs: FitInputs,
        id_index: IdIndex,
        metric: ValidationMetric,
        seed: int,
        threads: int,
    ) -> None:
        mask = build_exclusion_mask(id_index, inputs.train, inputs.candidates)
        self.metric, self.cutoff = metric.metric.cls(), metric.cutoff
        self.ranker = Ranker(mask, self.cutoff, seed, threads)
        is_trained_user = np.diff(mask.seen.indptr) > 0
        item_degrees = np.bincount(mask.seen.indices, minlength=mask.seen.shape[1])
        # All criteria share one order of the users, so that their samples overlap the most.
        user_keys = np.random.default_rng(inputs.sample_seed).permutation(len(is_trained_user))
        self.ground_truths = {}
        for criterion, interactions in inputs.validations.items():
            users, items = id_index.encode_pairs(interactions)
            is_warm = (users >= 0) & (items >= 0) & is_trained_user[users]
            is_usable = is_warm & ~mask.excluded_items[items]
            if not is_usable.any():
                raise ShiftrecError(
                    f"No {criterion} validation interaction has a trained user and item."
                )
            max_key = np.unique(user_keys[users[is_usable]])[:MAX_USERS][-1]
            sample = interactions[is_usable & (user_keys[users] <= max_key)]
            self.ground_truths[criterion] = GroundTruth(sample, id_index, item_degrees)
        self.users = np.unique(
            np.concatenate([truth.distinct_users for truth in self.ground_truths.values()])
        )

    def __call__(self, scorer: Scorer) -> dict[str, float]:
        """Return the mean metric value by criterion."""
        ranking = self.ranker.rank_items(scorer, self.users)
        tests = {
            criterion: truth.rank_interactions(ranking, self.cutoff)
            for criterion, truth in self.ground_truths.items()
        }
        return {
            criterion: float(self.metric.compute_checked_values(test).mean())
            for criterion, test in tests.items()
        }
