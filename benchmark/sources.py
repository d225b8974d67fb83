"""Loading of a study's datasets, and creation of their splits."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..common.errors import ShiftrecError
from ..common.layout import SPLIT_FILE, ResultsLayout
from ..splits import (
    DATASETS,
    Dataset,
    Split,
    UnsupportedShift,
    load_dataset,
    load_split,
    make_split,
)
from ..splits.shifts.registry import SHIFTS
from .study import DEFAULT_SHIFT, DatasetEntry, ShiftEntry, Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SplitSource:
    """One dataset of a study with one of its shifts."""

    entry: DatasetEntry
    data: Dataset | Split
    shift: ShiftEntry | None
    """None for a split that is used with its own shift, which may be an absent plug-in."""
    seed: int

    @property
    def dataset_name(self) -> str:
        return self.data.name if isinstance(self.data, Dataset) else self.data.dataset

    @property
    def shift_name(self) -> str:
        if self.shift is None and isinstance(self.data, Split):
            return self.data.shift
        return SHIFTS.resolve_class((self.shift or DEFAULT_SHIFT).name).name

    def create_split(self) -> Split:
        """Return the split, or raise `UnsupportedShift` if the data does not support the shift."""
        shift = self.shift or DEFAULT_SHIFT
        if isinstance(self.data, Dataset):
            return make_split(self.data, shift.name, self.seed, **shift.settings)
        is_same_shift = self.shift_name == self.data.shift and not shift.settings
        if not is_same_shift or self.seed not in (0, self.data.seed):
            raise UnsupportedShift(
                f"{self.data.dataset} is already a {self.data.shift} split, so it accepts no other "
                "`shift`, shift setting or `split_seed`. Remove those, or start from the log."
            )
        return self.data


def list_split_sources(study: Study) -> Iterator[SplitSource]:
    """Load each dataset in turn, and yield it with each of its shifts."""
    for entry in study.datasets:
        data = load_source(entry)
        for shift in entry.shifts or study.shifts or (None,):
            yield SplitSource(entry, data, shift, study.split_seed)


def is_stored_split(source: object) -> bool:
    """Return whether `source` is the path of a stored split's directory."""
    is_path = isinstance(source, str | Path) and source not in DATASETS
    return is_path and (Path(str(source)).expanduser() / SPLIT_FILE).is_file()


def load_stored_split(directory: str | Path) -> Split:
    """Load a split. If `directory` is a results directory, the error lists its splits."""
    directory = Path(directory).expanduser()
    if not (directory / SPLIT_FILE).is_file():
        files = sorted(ResultsLayout(directory).splits_directory.glob(f"*/{SPLIT_FILE}"))
        choices = ", ".join(str(file.parent) for file in files)
        hint = f"Name one of: {choices}" if files else "Store one with save_split or shiftrec split"
        raise ShiftrecError(f"{directory} is not a stored split. {hint}.")
    return load_split(directory)


def load_source(entry: DatasetEntry) -> Dataset | Split:
    """Return the dataset or the split that `entry.source` is or names."""
    source, options = entry.source, entry.read_options
    if is_stored_split(source):
        source = load_stored_split(source)
    if not isinstance(source, Dataset | Split):
        if not isinstance(source, str | Path | pd.DataFrame):
            raise ShiftrecError(f"`data` must be a name, a path or a frame, not {source!r:.80}.")
        dataset = load_dataset(source, options)
        counts = (f"{key.replace('_', ' ')} {n:,}" for key, n in dataset.counts.items() if n)
        logger.info("Read %s: %s.", dataset.name, ", ".join(counts))
        return dataset
    if unused := sorted(options.model_fields_set - {"name"}):
        raise ShiftrecError(
            f"A split or a loaded dataset is used unchanged, so `{'`, `'.join(unused)}` cannot "
            "apply. Remove that, or start from the log."
        )
    if options.name is None:
        return source
    if isinstance(source, Split):
        return replace(source, dataset=options.name)
    return replace(source, name=options.name)
