"""Validation of the partitions that a plug-in shift returns."""

from dataclasses import replace
from inspect import isabstract

import numpy as np
import pandas as pd

from ...common.errors import ShiftrecError
from ..dataset import Dataset
from ..interactions import (
    PAIR_COLUMNS,
    get_codes,
    is_in_frames,
    recode_ids,
    select_rows,
    sort_pairs,
)
from ..invariants import find_pair_violations, find_time_violations
from ..partitions import Partitions
from ..sampling import HashSampler
from .base import Shift
from .config import ShiftConfig


def partition_with_plugin(
    shift_class: type[Shift], config: ShiftConfig, dataset: Dataset, sampler: HashSampler
) -> Partitions:
    """Return the plug-in's partitions of `dataset`, aligned with it and validated.

    The plug-in's frames may have any row order and id dtype. Extra columns are dropped.

    Raises:
        ShiftrecError: A partition is malformed, overlaps another or is not from the dataset.
    """
    method_name = f"{shift_class.__name__}.partition_dataset"
    if isabstract(shift_class):
        raise ShiftrecError(f"{method_name} is not defined. Every shift must implement it.")
    partitions = shift_class(config).partition_dataset(_copy_frames(dataset), sampler)
    try:
        partitions = _align_partitions(partitions, dataset)
        _validate_partitions(partitions, has_severity="severity" in config.protocol_keys)
    except _InvalidPartitionsError as error:
        raise ShiftrecError(f"{method_name} returned invalid partitions: {error}.") from None
    return partitions


class _InvalidPartitionsError(Exception):
    """The message is a clause that describes the defect."""


def _copy_frames(dataset: Dataset) -> Dataset:
    """Return a copy-on-write view, so that in-place edits do not affect the validation."""
    return replace(
        dataset,
        log=dataset.log.copy(deep=False),
        given={name: frame.copy(deep=False) for name, frame in dataset.given.items()},
        unbiased=None if dataset.unbiased is None else dataset.unbiased.copy(deep=False),
    )


def _align_partitions(partitions: Partitions, dataset: Dataset) -> Partitions:
    if not isinstance(partitions, Partitions):
        raise _InvalidPartitionsError(f"expected Partitions, got {type(partitions).__name__}")
    positives, exposed = [dataset.log, *dataset.given.values()], []
    if (unbiased := dataset.unbiased) is not None:
        positives.append(select_rows(unbiased, unbiased["relevant"].to_numpy()))
        exposed.append(unbiased)
    required = {name: getattr(partitions, name) for name in ("train", "valid_iid", "pool_iid")}
    frames = {}
    for name, frame in (required | partitions.frames).items():
        frames[name] = _align_frame(name, frame, dataset.log)
        is_known = is_in_frames(frames[name], *(exposed if name == "exposed" else positives))
        if not is_known.all():
            user, item = frames[name][PAIR_COLUMNS].iloc[is_known.argmin()]
            raise _InvalidPartitionsError(
                f"{name} has {np.sum(~is_known):,} pairs that are not interactions of "
                f"{dataset.name}, such as ({user!r}, {item!r})"
            )
    candidates = partitions.candidates
    return replace(
        partitions,
        **frames,
        candidates=None if candidates is None else pd.Index(candidates).astype("str").unique(),
        cut=None if partitions.cut is None else float(partitions.cut),
        counts={name: int(count) for name, count in partitions.counts.items()},
    )


def _align_frame(name: str, frame: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with the categories of `log`, sorted, and without extra columns."""
    columns = [*PAIR_COLUMNS, *{"exposed": ["relevant"], "bursts": ["time"]}.get(name, [])]
    if not isinstance(frame, pd.DataFrame) or not set(columns) <= set(frame):
        raise _InvalidPartitionsError(f"{name} is not a DataFrame with the columns {columns}")
    aligned = frame.filter(list(dict.fromkeys([*columns, "time"])))
    for column in PAIR_COLUMNS:
        aligned = recode_ids(aligned, column, log[column].dtype)
        if (is_unknown := get_codes(aligned, column) < 0).any():
            unknown_id = frame[column].iloc[is_unknown.argmax()]
            raise _InvalidPartitionsError(f"{name} has the unknown {column} {unknown_id!r}")
    return sort_pairs(aligned)


def _validate_partitions(partitions: Partitions, has_severity: bool) -> None:
    """Check the invariants before the k-core filter or matching can hide a violation."""
    frames = partitions.frames
    if partitions.train.empty:
        raise _InvalidPartitionsError("train is empty")
    if partitions.pool_ood is None and not (has_severity or partitions.may_stay_unmatched):
        raise _InvalidPartitionsError("pool_ood is None, so there is no OOD test")
    for violation in find_pair_violations(frames):
        raise _InvalidPartitionsError(violation)
    if partitions.refits or partitions.cut is not None:
        for violation in find_time_violations(frames, partitions.cut):
            raise _InvalidPartitionsError(violation)
