"""Integrity checks of the files in a results directory. A damaged file counts as absent."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..common.errors import DamagedFileError, ShiftrecError
from ..common.layout import RUN_FILE, SPLIT_FILE, ResultsLayout
from ..common.records import Record, RunRecord, SplitRecord, StudyIndex
from ..common.results_table import is_parquet_complete
from .job import Job

RUN_TABLES = ("scores", "per_user", "groups", "ranked")
RecordType = TypeVar("RecordType", bound=Record)


def validate_output_directory(directory: Path) -> None:
    """Raise `ShiftrecError` unless `directory` is absent, empty or a results directory."""
    layout = ResultsLayout(directory)
    with suppress(ShiftrecError):
        StudyIndex.read_file(layout.index_path)
        return
    if layout.lock_path.is_file() and layout.splits_directory.is_dir():
        return  # Its study.json is damaged, or has a newer format.
    if directory.is_file() or any(not path.name.startswith(".") for path in directory.glob("*")):
        raise ShiftrecError(
            f"{directory} holds files and is not a shiftrec results directory. "
            "Pass a new or empty directory as `out`."
        )


def read_intact_record(record_type: type[RecordType], path: Path) -> RecordType | None:
    """Return the record in `path`, or None if the file is missing or damaged."""
    try:
        return record_type.read_file(path)
    except DamagedFileError:
        return None


def has_complete_tables(directory: Path, required: Iterable[str]) -> bool:
    """Return whether the `required` tables exist, and no table in `directory` is truncated."""
    paths = {*directory.glob("*.parquet"), *(directory / f"{name}.parquet" for name in required)}
    return all(map(is_parquet_complete, paths))


def read_intact_split(directory: Path) -> SplitRecord | None:
    """Return the split's record, or None if any file of the split is missing or damaged."""
    record = read_intact_record(SplitRecord, directory / SPLIT_FILE)
    is_intact = record and has_complete_tables(directory, (*record.parts, *record.side, "items"))
    return record if is_intact else None


def read_finished_record(directory: Path, tables: Iterable[str] = RUN_TABLES) -> RunRecord | None:
    """Return the record in `directory` if the job succeeded and its `tables` are intact."""
    record = read_intact_record(RunRecord, directory / RUN_FILE)
    is_finished = record and record.status == "done" and has_complete_tables(directory, tables)
    return record if is_finished else None


def get_job_directory(layout: ResultsLayout, job: Job) -> Path:
    """Return the directory of the run or trial."""
    return (layout.trials_directory if job.is_trial else layout.runs_directory) / job.name


def read_job_record(layout: ResultsLayout, job: Job) -> RunRecord | None:
    """Return the job's stored record if the job is finished."""
    return read_finished_record(get_job_directory(layout, job), () if job.is_trial else RUN_TABLES)
