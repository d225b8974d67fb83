"""A custom shift: `shiftrec run simulated --shift examples/interest_shift.py:Interest`."""

from pydantic import Field

from shiftrec.splits import (
    Dataset,
    HashSampler,
    Partitions,
    Shift,
    ShiftConfig,
    UnsupportedShift,
    hold_out_control,
)


class InterestConfig(ShiftConfig):
    feature: str = Field("genre", description="The item feature that defines the categories.")
    fraction: float = Field(0.2, gt=0, lt=1, description="The OOD fraction of each user's history.")


class Interest(Shift):
    """The OOD pool is each user's interactions in the categories that they choose least often."""

    Config = InterestConfig

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        log, features, feature = dataset.log, dataset.side.item_features, self.config.feature
        if features is None or feature not in features:
            raise UnsupportedShift(f"{dataset.name} has no item feature {feature!r}.")
        category_by_item = dict(zip(features["item"], features[feature], strict=True))
        categories = log["item"].astype(str).map(category_by_item)
        frequencies = log.groupby(["user", categories])["item"].transform("size")
        # The random keys are in (0, 1), so they only break ties between equal frequencies.
        sort_keys = frequencies + sampler.compute_sort_keys(log, "interest")
        is_ood = sort_keys.groupby(log["user"]).rank(pct=True) <= self.config.fraction
        return hold_out_control(log[~is_ood], log[is_ood], sampler)
