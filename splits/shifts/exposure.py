"""The exposure shift."""

from dataclasses import replace

from ..dataset import Dataset
from ..interactions import (
    PAIR_COLUMNS,
    count_degrees,
    exclude_pairs,
    get_codes,
    get_ids,
    is_in_frames,
    merge_frames,
    select_rows,
)
from ..partitions import Partitions
from ..sampling import HashSampler, scale_counts
from .base import Shift, UnsupportedShift, suggest_shift
from .holdout import hold_out_per_user

OOD_VALIDATION_FRACTION = 0.2


class ExposureShift(Shift):
    """Training and the IID test are self-selected. The OOD test was exposed randomly or fully."""

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log, unbiased = dataset.log, dataset.unbiased
        if unbiased is None:
            raise UnsupportedShift(
                f"The exposure shift needs randomly or fully exposed pairs, and {dataset.name} has "
                f"none. Name their file in `unbiased`, or use {suggest_shift(dataset)}."
            )
        is_candidate = count_degrees(unbiased, "item") > 0
        has_candidate_item = is_candidate[get_codes(log, "item")]
        partitions = hold_out_per_user(select_rows(log, has_candidate_item), sampler)
        train = merge_frames(partitions.train, select_rows(log, ~has_candidate_item))

        unseen = exclude_pairs(unbiased, train, partitions.valid_iid)
        # Validation pairs are masked at test time, so none may be a pair of the IID pool.
        is_eligible = ~is_in_frames(unseen, partitions.pool_iid)
        sizes = scale_counts(OOD_VALIDATION_FRACTION, count_degrees(unseen, "user"))
        is_validation = is_eligible.copy()
        is_validation[is_eligible] = sampler.sample_per_user(
            select_rows(unseen, is_eligible), sizes, "exposed validation"
        )
        is_relevant = unseen["relevant"].to_numpy()
        return replace(
            partitions,
            train=train,
            pool_ood=select_rows(unseen[PAIR_COLUMNS], is_relevant & ~is_validation),
            valid_ood=select_rows(unseen[PAIR_COLUMNS], is_relevant & is_validation),
            # Without irrelevant pairs, every order of a user's exposed items would be perfect.
            exposed=None if is_relevant.all() else select_rows(unseen, ~is_validation),
            candidates=get_ids(unbiased, "item")[is_candidate],
            may_stay_unmatched=True,
            counts={"seen_removed_from_unbiased": len(unbiased) - len(unseen)},
        )
