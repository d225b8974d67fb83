"""The base class of all shifts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from ...common.citations import Citation
from ...common.errors import ShiftrecError
from ..dataset import Dataset
from ..partitions import Partitions
from ..sampling import HashSampler
from .config import ShiftConfig


class UnsupportedShift(ShiftrecError):
    """The dataset lacks what the shift needs."""


class Shift(ABC):
    """A rule that partitions a dataset into training, validation and the test pools.

    `make_split` adds the steps that all shifts share: the k-core filter, matching and noise.
    """

    Config: ClassVar[type[ShiftConfig]] = ShiftConfig
    citations: ClassVar[tuple[Citation, ...]] = ()
    is_published: ClassVar[bool] = False
    """Whether the shift follows a paper's protocol, which applies the k-core filter first."""

    def __init__(self, config: ShiftConfig) -> None:
        self.config: Any = config

    @abstractmethod
    def partition_dataset(self, dataset: Dataset, sampler: HashSampler) -> Partitions:
        """Assign the dataset's interactions to partitions.

        Args:
            dataset: Its `log`, `given` and `unbiased` frames have no duplicate pairs, share their
                `user` and `item` categories, and are sorted by user and then by item.
            sampler: The source of all randomness, which the split's seed determines.

        Raises:
            UnsupportedShift: The dataset lacks what the shift needs.
        """


def suggest_shift(dataset: Dataset) -> str:
    """Return the shift that an error message recommends instead of an unsupported one."""
    return "the given shift" if "test_ood" in dataset.given else "the popularity shift"
