"""The splits and runs of one results directory."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import starmap
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from ..common.errors import ShiftrecError
from ..common.io import report_read_errors
from ..common.layout import RUN_FILE, SPLIT_FILE, ResultsLayout
from ..common.records import RunRecord, SplitRecord, StudyIndex
from ..common.results_table import concatenate_run_rows, read_run_rows
from ..common.source_code import has_source_changed


@dataclass(frozen=True)
class StoredSplit:
    """A split in a results directory.

    Equal splits contain the same interactions, so their runs are paired across directories.
    """

    dataset: str
    shift: str
    noise: str | None
    severity: float | None
    fingerprint: str
    directory: Path = field(compare=False)
    record: SplitRecord = field(compare=False, repr=False)
    tag: str = field(default="", compare=False)
    """A prefix of the fingerprint, if another split has the same dataset and shift."""

    @property
    def dataset_label(self) -> str:
        if not self.record.simulated:
            return self.dataset
        is_default_name = self.dataset == "simulated"
        return "Simulated data" if is_default_name else f"{self.dataset} (simulated data)"

    @property
    def title(self) -> str:
        shift = "predefined split" if self.shift == "given" else f"{self.shift} shift"
        qualifiers = [self.noise and f"noise {self.noise}", self.tag and f"split {self.tag}"]
        return ", ".join(filter(None, [self.dataset_label, shift, *qualifiers]))

    def get_test_label(self, kind: str) -> str:
        """Return the display name of the test set that is stored as `kind`, "iid" or "ood"."""
        return kind.upper() if self.record.iid_test_known else "Test"


@dataclass(frozen=True, eq=False)
class Run:
    """One model and seed on one split."""

    directory: Path
    results_directory: Path
    split: StoredSplit
    record: RunRecord = field(repr=False)
    scores: pd.DataFrame = field(repr=False)
    """The run's rows of results.parquet."""
    name: str
    """The model's display name, which identifies one model among the loaded results."""
    requested_selections: frozenset[str]
    """The selection criteria of the run and of its study. It may have scores for others too."""
    is_stale: bool

    @property
    def model(self) -> str:
        return self.record.model

    @property
    def seed(self) -> int:
        return self.record.seed

    @property
    def is_done(self) -> bool:
        """Whether the run has scores. A failed or unfinished run has none."""
        return self.record.status == "done"

    @property
    def is_variant(self) -> bool:
        return bool(self.record.variant_of)

    @property
    def stored_metrics(self) -> set[str]:
        return set(self.scores["metric"].unique())

    @property
    def stored_selections(self) -> set[str]:
        return set(self.scores["selection"].unique())


def read_results_directory(directory: Path) -> tuple[StudyIndex, list[Run]]:
    """Return the study index and the finished, failed and pending runs in `directory`.

    Raises:
        ShiftrecError: `directory` is not a results directory, or one of its files is damaged.
    """
    layout = ResultsLayout(directory)
    if not layout.index_path.is_file():
        raise ShiftrecError(
            f"{directory} is not a results directory: it has no {layout.index_path.name}. "
            "Pass the output directory of a study."
        )
    index = StudyIndex.read_file(layout.index_path)
    records = {
        name: RunRecord.read_file(layout.runs_directory / name / RUN_FILE) for name in index.runs
    }
    scores = _read_scores(layout, records).astype({"severity": float, "matched": bool})
    scores_by_run = dict(iter(scores.groupby("run")))
    for position, planned_run in enumerate(index.pending):
        records[f"pending-{position}"] = RunRecord.model_validate(dict(planned_run))
    splits = {
        name: _read_split(layout.splits_directory / name)
        for name in {record.split for record in records.values()}
    }
    has_file_changed = cache(has_source_changed)
    return index, [
        Run(
            directory=layout.runs_directory / name,
            results_directory=directory,
            split=splits[record.split],
            record=record,
            scores=scores_by_run.get(name, scores[:0]),
            name=record.display or record.model,
            requested_selections=frozenset(filter(None, [record.selection, index.selection])),
            is_stale=index.has_newer_code(record)
            or any(starmap(has_file_changed, record.source_files.items())),
        )
        for name, record in records.items()
    ]


def read_parquet(path: Path) -> pd.DataFrame:
    """Return the content of a stored Parquet file, or raise `DamagedFileError`."""
    with report_read_errors(path):
        return pq.ParquetFile(path).read().to_pandas()


def _read_scores(layout: ResultsLayout, records: Mapping[str, RunRecord]) -> pd.DataFrame:
    """Read results.parquet, or rebuild its rows from the runs if it is damaged or outdated."""
    done_names = [name for name, record in records.items() if record.status == "done"]
    with suppress(ShiftrecError):
        scores = read_parquet(layout.results_path)
        if set(done_names) <= set(scores["run"].unique()):
            return scores
    tables = []
    for name in done_names:
        run_directory = layout.runs_directory / name
        with report_read_errors(run_directory / "scores.parquet"):
            tables.append(read_run_rows(run_directory, dict(records[name])))
    return concatenate_run_rows(tables).to_pandas()


def _read_split(directory: Path) -> StoredSplit:
    record = SplitRecord.read_file(directory / SPLIT_FILE)
    identity = record.dataset, record.shift, record.noise, record.severity, record.fingerprint
    return StoredSplit(*identity, directory, record)
