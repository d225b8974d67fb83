"""The Parquet files of a stored split, whose ids are plain strings to any reader."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import DamagedFileError
from ..common.io import report_read_errors
from ..common.records import SplitRecord
from .dataset import ReadNote, SideInformation
from .interactions import PAIR_COLUMNS, count_degrees, get_ids
from .split import PARTITION_NAMES, Split

RECORD_FIELDS = (
    "dataset",
    "shift",
    "seed",
    "simulated",
    "settings",
    "matched",
    "cut",
    "refits",
    "source_counts",
    "iid_test_known",
    "source_fingerprints",
)
"""The fields that `Split` and `SplitRecord` have in the same form."""
REQUIRED_PARTITIONS = {"train", "valid_iid", "test_iid", "pool_iid"}


def write_split_frames(split: Split, directory: Path) -> None:
    """Write the partitions, the side information, the candidates and the item degrees."""
    frames = split.partitions
    if split.candidates is not None:
        frames["candidates"] = split.candidates.to_frame(name="item")
    for name, frame in frames.items():
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pq.write_table(table, directory / f"{name}.parquet", store_schema=False)
    for name, frame in {**split.side_frames, "items": _tabulate_item_degrees(split)}.items():
        frame.to_parquet(directory / f"{name}.parquet", index=False)


def read_split_fields(directory: Path, record: SplitRecord) -> dict[str, Any]:
    """Return the arguments of the `Split` in `directory`, without checking its invariants.

    Raises:
        DamagedFileError: A file is unreadable, or `record` lists the wrong frames.
    """
    side_names = {*SideInformation.__annotations__, "propensities"}
    invalid_names = sorted(
        (REQUIRED_PARTITIONS - set(record.parts))
        | (set(record.parts) - set(PARTITION_NAMES))
        | (set(record.side) - side_names)
    )
    if invalid_names:
        raise DamagedFileError(
            f"The record of the split in {directory} omits or wrongly lists {invalid_names}. "
            "Restore it, or recreate the split."
        )
    side = {name: _read_frame(directory, name) for name in record.side}
    values = {name: getattr(record, name) for name in RECORD_FIELDS}
    values |= {"test_ood": None, "propensities": side.pop("propensities", None)}
    values |= {name: _read_frame(directory, name, PAIR_COLUMNS) for name in record.parts}
    if record.has_candidates:
        values["candidates"] = pd.Index(
            _read_frame(directory, "candidates", ["item"])["item"], "str"
        )
    return values | {
        "side": SideInformation(**side),
        "notes": tuple(map(ReadNote._make, record.notes)),
        "citations": tuple(record.citations),
    }


def _read_frame(directory: Path, name: str, id_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Return the stored frame, with `id_columns` as categoricals."""
    path = directory / f"{name}.parquet"
    with report_read_errors(path):
        try:
            frame = pq.ParquetFile(path, read_dictionary=id_columns).read().to_pandas()
            return frame.astype(dict.fromkeys(id_columns, "category"))
        except (KeyError, pa.ArrowException) as error:
            raise ValueError(error) from error


def _tabulate_item_degrees(split: Split) -> pd.DataFrame:
    partitions = split.partitions
    degrees = {
        name: count_degrees(partitions[name], "item") if name in partitions else 0
        for name in ("train", "test_iid", "test_ood", "pool_iid", "pool_ood")
    }
    return pd.DataFrame({"item": get_ids(split.train, "item"), **degrees})
