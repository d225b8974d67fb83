"""Export of a split's primary partitions to the file formats of other frameworks."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ..common.errors import ShiftrecError, UnknownNameError
from ..common.io import is_occupied, write_atomically
from .dataset import LINK_COLUMNS
from .interactions import PAIR_COLUMNS
from .split import Split

EXPORTED_PARTITIONS = ("train", "valid_iid", "valid_ood", "test_iid", "test_ood")
RECBOLE_DATASET_NAME = "split"
SAFE_ID_PATTERN = r"(?!(?i:-?nan|na|null|none)$)[A-Za-z0-9_.:@-]+"
"""Matches the ids that contain no whitespace, and that pandas does not parse as missing."""


def export_split(split: Split, format: str, out: str | Path) -> None:
    """Write training, validation and the primary tests in another framework's format.

    Args:
        format: "recbole", "lightgcn", "selfrec" or "csv".
        out: The output directory, which must be new or empty.
    """
    if format not in WRITERS:
        raise UnknownNameError("export format", format, WRITERS)
    destination = Path(out).expanduser().resolve()
    if is_occupied(destination):
        raise ShiftrecError(f"{destination} already has contents. Choose a new or empty directory.")
    with write_atomically(destination) as temporary_directory:
        temporary_directory.mkdir()
        WRITERS[format](_Exporter(split, temporary_directory, destination))


def list_export_ids(split: Split, role: str) -> pd.Index:
    """Return the ids of `role` ("user" or "item") in the order in which an export numbers them."""
    first, *others = (
        pd.Index(frame[role].unique().astype("str")).sort_values()
        for frame in _select_partitions(split).values()
    )
    return first.append(others).unique()


def _select_partitions(split: Split) -> dict[str, pd.DataFrame]:
    return {name: f for name, f in split.partitions.items() if name in EXPORTED_PARTITIONS}


@dataclass
class _Exporter:
    split: Split
    directory: Path
    """The temporary directory that the files are written to."""
    destination: Path
    id_maps: dict[str, pd.Series] = field(default_factory=dict)
    """The exported ids by original id, for "user" and "item"."""

    def write_table(
        self, name: str, frame: pd.DataFrame, separator: str, header: bool = True
    ) -> None:
        frame.to_csv(self.directory / name, sep=separator, header=header, index=False)

    def write_lines(self, name: str, lines: Iterable[str]) -> None:
        (self.directory / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")

    def write_id_maps(self, always_renumber: bool) -> None:
        """Choose the exported ids, and write them to user_list.txt and item_list.txt."""
        for role in PAIR_COLUMNS:
            ids = list_export_ids(self.split, role)
            is_kept = (
                not always_renumber and ids.astype(object).str.fullmatch(SAFE_ID_PATTERN).all()
            )
            id_map = pd.Series(ids if is_kept else range(len(ids)), index=ids).astype("str")
            self.id_maps[role] = id_map
            lines = ["org_id remap_id", *(ids + " " + id_map.to_numpy())]
            self.write_lines(f"{role}_list.txt", lines)

    def map_ids(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows whose ids all occur in the split, with their exported ids."""
        roles = {"user": "user", "friend": "user", "item": "item"}
        columns = {
            column: frame[column].astype("str").map(self.id_maps[role])
            for column, role in roles.items()
            if column in frame
        }
        return frame.assign(**columns).dropna(subset=list(columns))

    def list_pair_files(self) -> dict[str, pd.DataFrame]:
        """Return the pairs by file name. test.txt, which is scored, is the OOD test if any."""
        scored_name = "test_iid" if self.split.test_ood is None else "test_ood"
        return {
            "test.txt" if name == scored_name else f"{name}.txt": self.map_ids(frame[PAIR_COLUMNS])
            for name, frame in _select_partitions(self.split).items()
        }

    def list_side_tables(self) -> dict[str, pd.DataFrame]:
        side = self.split.side
        tables = {
            # The `false` column is the ground truth of link denoising, so it is not exported.
            "social": None if side.social is None else side.social[LINK_COLUMNS],
            "kg": side.knowledge,
            "kg_links": side.item_entities,
            "item_features": side.item_features,
        }
        return {name: frame for name, frame in tables.items() if frame is not None}


def _write_csv(exporter: _Exporter) -> None:
    split = exporter.split
    for name, frame in (_select_partitions(split) | exporter.list_side_tables()).items():
        exporter.write_table(f"{name}.csv", frame, ",")
    if split.candidates is not None:
        exporter.write_table("candidates.csv", pd.DataFrame({"item": split.candidates}), ",")


def _write_lightgcn(exporter: _Exporter) -> None:
    exporter.write_id_maps(always_renumber=True)
    for name, pairs in exporter.list_pair_files().items():
        item_lists = pairs["item"].groupby(pairs["user"].astype(int)).agg(" ".join)
        exporter.write_lines(name, (f"{user} {items}" for user, items in item_lists.items()))


def _write_selfrec(exporter: _Exporter) -> None:
    exporter.write_id_maps(always_renumber=False)
    files = exporter.list_pair_files()
    if (social := exporter.list_side_tables().get("social")) is not None:
        files["trust.txt"] = exporter.map_ids(social)
    for name, pairs in files.items():
        exporter.write_table(name, pairs.assign(weight=1), " ", header=False)


def _write_recbole(exporter: _Exporter) -> None:
    exporter.write_id_maps(always_renumber=False)
    partitions, tables = _select_partitions(exporter.split), exporter.list_side_tables()
    if "kg" in tables and "kg_links" not in tables:
        item_ids = exporter.id_maps["item"].index
        tables["kg_links"] = pd.DataFrame({"item": item_ids, "entity": item_ids})
    suffixes = {"social": "net", "kg": "kg", "kg_links": "link", "item_features": "item"}
    files = {f"{name}.inter": frame for name, frame in partitions.items()}
    files |= {suffixes[name]: frame for name, frame in tables.items()}
    (exporter.directory / RECBOLE_DATASET_NAME).mkdir()
    for suffix, frame in files.items():
        header = {column: _format_recbole_field(frame[column], suffix) for column in frame}
        path = f"{RECBOLE_DATASET_NAME}/{RECBOLE_DATASET_NAME}.{suffix}"
        exporter.write_table(path, exporter.map_ids(frame).rename(columns=header), "\t")
    for test_name in ("test_iid", "test_ood"):
        if test_name in partitions:
            config = {
                "data_path": str(exporter.destination),
                "benchmark_filename": ["train", "valid_iid", test_name],
                "load_col": {
                    "inter": ["user_id", "item_id"],
                    "kg": ["head_id", "relation_id", "tail_id"],
                    "link": ["item_id", "entity_id"],
                },
                "eval_args": {"mode": "full"},
                "metrics": ["Recall", "NDCG"],
                "topk": [10, 20],
                "valid_metric": "NDCG@20",
            }
            exporter.write_lines(f"{test_name}.yaml", [json.dumps(config, indent=2)])


def _format_recbole_field(column: pd.Series, suffix: str) -> str:
    """Return the "name:type" header of `column` in the atomic file with that `suffix`."""
    name = str(column.name)
    if suffix == "item" and name != "item":
        field_type = {"category": "token", "str": "token_seq"}.get(column.dtype.name, "float")
        return f"{name.replace(':', '_')}:{field_type}"
    aliases = {"user": "source", "friend": "target"} if suffix == "net" else {}
    return "timestamp:float" if name == "time" else f"{aliases.get(name, name)}_id:token"


WRITERS: dict[str, Callable[[_Exporter], None]] = {
    "recbole": _write_recbole,
    "lightgcn": _write_lightgcn,
    "selfrec": _write_selfrec,
    "csv": _write_csv,
}
