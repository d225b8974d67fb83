"""The popularity shift."""

from ..dataset import Dataset
from ..partitions import Partitions
from ..sampling import HashSampler
from .base import Shift
from .config import PopularityConfig
from .given import remove_overlaps
from .holdout import hold_out_per_user, separate_validation


class PopularityShift(Shift):
    """Both tests come from one random pool, and the OOD test is sampled towards its rare items."""

    Config = PopularityConfig

    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        if not ({"train", "test_iid"} <= dataset.given.keys() and dataset.iid_test_known):
            return hold_out_per_user(dataset.log, sampler)
        frames, counts = remove_overlaps(dataset.given)
        train, valid_iid, pool = frames["train"], frames.get("valid_iid"), frames["test_iid"]
        if valid_iid is None:
            train, valid_iid = separate_validation(train, sampler, published_test=pool)
        return Partitions(train, valid_iid, pool, counts=counts)
