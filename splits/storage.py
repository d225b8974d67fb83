"""Saving and loading a split, as a directory of Parquet files with a split.json."""

import json
from pathlib import Path

from ..common.errors import ShiftrecError
from ..common.io import is_occupied, write_atomically
from ..common.layout import SPLIT_FILE
from ..common.records import SeverityRecord, SplitRecord
from .auditing import audit
from .split import Split
from .statistics import compute_degree_ratio
from .stored_frames import RECORD_FIELDS, read_split_fields, write_split_frames

DERIVED_FIELDS = (
    "severity",
    "noise",
    "fingerprint",
    "side_fingerprint",
    "counts",
    "measures",
    "no_drop_reason",
)
"""The properties of `Split` that the record stores for reports. Loading recomputes them."""
IDENTITY_FIELDS = (
    "iid_test_known",
    "fingerprint",
    "side_fingerprint",
    "dataset",
    "shift",
    "seed",
    "settings",
)


def save_split(split: Split, directory: str | Path) -> None:
    """Write `split` to `directory` atomically, unless that already contains the same split.

    Raises:
        ShiftrecError: `directory` has any other content.
    """
    directory = Path(directory).expanduser().resolve()
    if is_occupied(directory):
        if _has_split(directory, split):
            return
        raise ShiftrecError(
            f"{directory} already contains something other than this split. Choose a new "
            "directory, or remove that one."
        )
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        write_split_frames(split, temporary_directory)
        _build_record(split).write_file(temporary_directory / SPLIT_FILE)


def load_split(directory: str | Path) -> Split:
    """Read the split that `save_split` wrote. A plug-in shift's class is not needed.

    Raises:
        ShiftrecError: A file is damaged, or the partitions violate an invariant.
    """
    directory = Path(directory).expanduser()
    return Split(**read_split_fields(directory, SplitRecord.read_file(directory / SPLIT_FILE)))


def _has_split(directory: Path, split: Split) -> bool:
    try:
        stored = load_split(directory)
    except ShiftrecError:
        return False
    return all(getattr(stored, name) == getattr(split, name) for name in IDENTITY_FIELDS)


def _build_record(split: Split) -> SplitRecord:
    by_severity = [
        SeverityRecord(
            severity=test.severity,
            degree_ratio=compute_degree_ratio(split.clean_train, split.test_iid, test.draws[0]),
        )
        for test in split.get_test_sets()
        if test.matched and test.test == "ood"
    ]
    return SplitRecord(
        **{name: getattr(split, name) for name in RECORD_FIELDS + DERIVED_FIELDS},
        notes=split.notes,
        by_severity=by_severity,
        audit=json.loads(audit(split).to_json(orient="records")),
        citations=split.citations,
        parts=list(split.partitions),
        side=list(split.side_frames),
        has_candidates=split.candidates is not None,
    )
