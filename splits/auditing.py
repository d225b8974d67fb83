"""The audit of a split or a dataset for defects that would make its scores misleading."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.layout import SPLIT_FILE
from ..common.records import SplitRecord
from . import audit_checks as checks
from .audit_checks import Finding
from .dataset import Dataset, ReadNote, SideInformation
from .interactions import (
    PAIR_COLUMNS,
    align_frames,
    compute_min_item_degree,
    exclude_pairs,
    get_ids,
    get_times,
    merge_duplicates,
    merge_frames,
    select_rows,
    select_warm_interactions,
)
from .k_core import remove_core_filter
from .partitions import Frames
from .probe import RarestFirstProbe
from .shifts.registry import SHIFTS
from .side_leaks import SideLeak, find_side_leaks
from .split import Split
from .stored_frames import read_split_fields


def audit(subject: Split | Dataset | str | Path) -> pd.DataFrame:
    """Check a split or a dataset for leakage, unmatched tests and a missing shift.

    Args:
        subject: A split, a dataset, or the directory of a stored split. A dataset's predefined
            partitions are checked unmodified. A stored split is checked even if it violates the
            invariants that `load_split` requires.

    Returns:
        One row per check, with the columns `check`, `status` ("ok", "note", "warning" or
        "error"), `value` and `detail`.
    """
    if isinstance(subject, Split):
        inputs = _describe_split(subject)
    elif isinstance(subject, Dataset):
        inputs = _describe_dataset(remove_core_filter(subject))
    else:
        inputs = _describe_directory(Path(subject).expanduser())
    source_status: checks.Status = "warning" if isinstance(subject, Dataset) else "note"
    findings = [
        *(Finding(check, status, np.nan, detail) for check, status, detail in inputs.notes),
        *checks.check_source_counts(inputs.source_counts, source_status),
        *_check_partitions(inputs),
    ]
    return pd.DataFrame(findings, columns=Finding._fields).astype({"value": float})


@dataclass(frozen=True, eq=False)
class _AuditInputs:
    """The fields of a `Split` that an audit reads, without the invariants."""

    partitions: Frames
    side: SideInformation
    source_counts: Mapping[str, int]
    notes: Sequence[ReadNote]
    iid_test_known: bool
    shift: str = "given"
    settings: Mapping[str, Any] = field(default_factory=dict)
    candidates: pd.Index | None = None
    side_leaks: Sequence[SideLeak] | None = None
    """None if the side information has not been searched."""


def _describe_split(split: Split) -> _AuditInputs:
    return _AuditInputs(**{name: getattr(split, name) for name in _AuditInputs.__annotations__})


def _describe_dataset(dataset: Dataset) -> _AuditInputs:
    if dataset.given or dataset.unbiased is None:
        partitions = align_frames(dataset.given or {"train": dataset.log})
    else:
        log, exposed = align_frames({"log": dataset.log, "exposed": dataset.unbiased}).values()
        relevant = select_rows(exposed[PAIR_COLUMNS], exposed["relevant"].to_numpy(bool))
        partitions = {"train": log, "test_ood": exclude_pairs(relevant, log)}
    counts = {} if dataset.given else dict(dataset.counts)
    counts["min_item_rows"] = compute_min_item_degree(dataset.log)
    return _AuditInputs(partitions, dataset.side, counts, dataset.notes, dataset.iid_test_known)


def _describe_directory(directory: Path) -> _AuditInputs:
    record = SplitRecord.read_file(directory / SPLIT_FILE)
    values = read_split_fields(directory, record)
    partitions = align_frames({name: values[name] for name in record.parts})
    names = _AuditInputs.__annotations__.keys() & values.keys()
    return _AuditInputs(partitions, **{name: values[name] for name in names})


def _check_partitions(inputs: _AuditInputs) -> Iterator[Finding]:
    yield from checks.check_duplicates(inputs.partitions)
    yield from checks.check_overlaps(inputs.partitions)
    frames = {name: merge_duplicates(f) for name, f in inputs.partitions.items() if len(f)}
    tests, pools, validations = (
        {name: frame for name, frame in sorted(frames.items()) if name.startswith(prefix)}
        for prefix in ("test", "pool", "valid")
    )
    if len(tests) == 2:
        yield from checks.check_matching(*tests.values())
    if "train" not in frames or not tests:
        return
    if not inputs.iid_test_known:
        tests, pools = (
            {name.removesuffix("_iid"): frame for name, frame in group.items()}
            for group in (tests, pools)
        )
    train = exclude_pairs(frames["train"], frames.get("false_rows"))
    warm_tests = {name: select_warm_interactions(test, train) for name, test in tests.items()}
    yield from _check_against_training(train, warm_tests, pools or tests)
    yield from _check_rarest_first(inputs, train, validations, warm_tests)
    if inputs.side.frames:
        leaks = inputs.side_leaks
        yield from checks.check_side_leaks(
            find_side_leaks(inputs.side, frames) if leaks is None else leaks
        )


def _check_against_training(
    train: pd.DataFrame, warm_tests: Frames, pools: Frames
) -> Iterator[Finding]:
    """Compare the held-out partitions with `train`. Of two tests or pools, the second is OOD."""
    yield from (checks.check_cold_interactions(train, pool, name) for name, pool in pools.items())
    if all(len(test) for test in warm_tests.values()):
        name, test = list(warm_tests.items())[-1]
        yield checks.check_item_shift(train, warm_tests)
        yield checks.check_head_coverage(train, test, name)
    name, pool = list(pools.items())[-1]
    if get_times(train) is not None and get_times(pool) is not None:
        yield checks.check_time_order(train, pool, name)


def _check_rarest_first(
    inputs: _AuditInputs, train: pd.DataFrame, validations: Frames, warm_tests: Frames
) -> Iterator[Finding]:
    seen = [train]
    if validations:
        seen.append(exclude_pairs(merge_frames(*validations.values()), train))
    item_ids = get_ids(train, "item")
    is_candidate = item_ids.isin(item_ids if inputs.candidates is None else inputs.candidates)
    probe = RarestFirstProbe(seen, is_candidate)
    for name, test in warm_tests.items():
        if len(test):
            cause = _explain_rare_item_bias(inputs, name)
            yield checks.check_probe_score(probe.score_test(test), name, cause)


def _explain_rare_item_bias(inputs: _AuditInputs, test_name: str) -> str:
    """Return the known reason why a low training degree predicts the test's interactions."""
    shift, min_degree = inputs.shift, inputs.source_counts.get("min_item_rows", 1)
    if test_name == "test_ood" and shift in SHIFTS and SHIFTS.resolve_class(shift).cls.is_published:
        return f"The published {shift} protocol samples this test towards rare items."
    if min_degree > inputs.settings.get("core", 1):
        return (
            f"Every item had at least {min_degree} interactions before the split, so an item with "
            "fewer in training is known to have held-out interactions."
        )
    if shift == "given":
        return "The dataset's predefined split favours rare items."
    return "The shift itself favours items that are rare in training."
