"""The result store. Only the process that holds the directory's lock writes to it."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ..common.io import PARTIAL_PREFIX, write_atomically
from ..common.layout import RUN_FILE, ResultsLayout
from ..common.records import PlannedRun, RunRecord, SkippedModel, StudyIndex
from ..common.results_table import concatenate_run_rows, is_parquet_complete, read_run_rows
from ..common.source_code import has_source_changed
from ..reports.publishing import move_report
from .code_hashes import hash_modules, hash_shared_code
from .conflicts import find_config_conflict, find_run_conflict, has_same_model, is_other_version
from .job import JobResult
from .stored_files import (
    RUN_TABLES,
    has_complete_tables,
    read_intact_record,
    read_intact_split,
    validate_output_directory,
)

if TYPE_CHECKING:
    from ..splits import Split

logger = logging.getLogger(__name__)


@contextmanager
def open_store(directory: Path) -> Iterator["Store"]:
    """Create `directory` if necessary, wait for its lock, and yield its store."""
    validate_output_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(ResultsLayout(directory).lock_path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.warning("Waiting for another process that is writing to %s.", directory)
        lock.acquire()
    try:
        yield Store(directory)
    finally:
        lock.release()


def write_job_result(directory: Path, result: JobResult) -> None:
    """Write a run's or a trial's directory atomically, replacing a failed or damaged one."""
    with write_atomically(directory) as temporary:
        result.record.write_file(temporary / RUN_FILE)
        for name, table in result.tables.items():
            table.to_parquet(temporary / f"{name}.parquet", index=False)
        for path, content in result.files.items():
            (temporary / path).parent.mkdir(exist_ok=True)
            (temporary / path).write_bytes(content)
        shutil.rmtree(directory, ignore_errors=True)


class Store:
    """The index of a results directory. Run directories are never deleted, only deregistered."""

    def __init__(self, directory: Path) -> None:
        self.layout = layout = ResultsLayout(directory)
        self.index = read_intact_record(StudyIndex, layout.index_path) or self._recover_index()
        self.runs: dict[str, RunRecord] = {}
        """The current runs, by name."""
        self.damaged_runs: list[str] = []
        """The runs that were current, and whose files are missing or damaged."""
        for name in self.index.runs:
            run_directory = layout.runs_directory / name
            record = read_intact_record(RunRecord, run_directory / RUN_FILE)
            if record and (
                record.status != "done" or has_complete_tables(run_directory, RUN_TABLES)
            ):
                self.runs[name] = record
            else:
                self.damaged_runs.append(name)
                self.index.pending += [_extract_planned_run(record)] if record else []
        self.has_moved_report = False
        self._reported_state = self._get_report_state()
        self._command = ""
        self._result_rows: dict[str, pa.Table] = {}
        self._logged_conflicts: set[str] = set()

    @property
    def planned_runs(self) -> list[PlannedRun]:
        """The current runs, followed by the pending ones."""
        return [*self.runs.values(), *self.index.pending]

    def begin_command(
        self, name: str, command: str, selection: str, skipped: Sequence[SkippedModel] = ()
    ) -> None:
        """Remove the temporary files of an interrupted command, and record the new one."""
        for pattern in ("", "*/"):
            for temporary in self.layout.root.glob(f"{pattern}{PARTIAL_PREFIX}*"):
                shutil.rmtree(temporary)
        for run in self.damaged_runs:
            directory = self.layout.runs_directory / run
            logger.warning("%s is damaged, so it counts as unfinished.", directory)
        self._command, index = command, self.index
        index.name, index.selection = name, selection
        index.skipped = [*(entry for entry in index.skipped if entry not in skipped), *skipped]
        self.write_results()

    def register_splits(self, splits: Mapping[str, "Split"]) -> None:
        """Store the splits by name, and deregister the runs on other versions of their datasets."""
        for name, split in splits.items():
            self._save_split(name, split)
            self.index.sources[name] = dict(split.source_fingerprints)
        self._deregister_runs(partial(self.find_version_conflict, splits=list(splits.values())))

    def find_version_conflict(self, old: PlannedRun, splits: Sequence["Split"]) -> str | None:
        """Return a description of the runs like `old` if `splits` have a newer dataset version."""
        versions = defaultdict(list)
        for split in splits:
            versions[split.dataset].append(split.source_fingerprints)
        if is_other_version(self.index.sources.get(old.split, {}), versions[old.dataset]):
            return f"the {old.shift} runs on an earlier version of {old.dataset}"
        return None

    def register_plan(self, planned: Sequence[RunRecord]) -> None:
        """List the `planned` runs as pending, and deregister the runs that they make outdated."""
        index = self.index
        for new in {(run.split, run.model, *run.rules): run for run in planned}.values():
            self._deregister_runs(partial(find_config_conflict, new=new))
            index.pending = [old for old in index.pending if not has_same_model(old, new)]
        index.pending += map(_extract_planned_run, planned)
        index.code = hash_shared_code()
        runs = *self.runs.values(), *planned
        index.modules = hash_modules({module for run in runs for module in run.modules})

    def register_run(self, name: str) -> None:
        """Make a stored run current, and deregister the runs that conflict with it."""
        record = RunRecord.read_file(self.layout.runs_directory / name / RUN_FILE)
        self.runs.pop(name, None)
        self._deregister_runs(
            lambda old: find_run_conflict(old, record) if isinstance(old, RunRecord) else None
        )
        self.runs[name] = record
        commands = self.index.commands
        own_runs = commands.pop(self._command, [])
        for names in commands.values():
            if name in names:
                names.remove(name)
        commands[self._command] = sorted({*own_runs, name})

    def write_results(self) -> None:
        """Write study.json and results.parquet, and move away a report that they outdate."""
        self._update_index()
        if self._reported_state != self._get_report_state():
            self.move_outdated_report()
        finished = [name for name in sorted(self.runs) if self.runs[name].status == "done"]
        for name in finished:
            if name not in self._result_rows:
                directory = self.layout.runs_directory / name
                self._result_rows[name] = read_run_rows(directory, dict(self.runs[name]))
        self.index.stamp = None
        self.index.write_file(self.layout.index_path)
        with write_atomically(self.layout.results_path) as path:
            pq.write_table(concatenate_run_rows(map(self._result_rows.__getitem__, finished)), path)

    def mark_complete(self, input_hash: str | None) -> None:
        """Record that all runs of the study with `input_hash` have been written."""
        self.index.stamp = input_hash
        self.index.write_file(self.layout.index_path)

    def is_complete(self, input_hash: str | None) -> bool:
        """Return whether the last command had `input_hash`, succeeded, and left intact files."""
        if input_hash is None or self.index.stamp != input_hash or self.damaged_runs:
            return False
        return (
            is_parquet_complete(self.layout.results_path)
            and all(read_intact_split(self.layout.splits_directory / n) for n in self.index.splits)
            and not self.list_changed_sources()
        )

    def move_outdated_report(self) -> None:
        """Move the report to the outdated report's directory, if there is a report."""
        if move_report(self.layout.report_directory, self.layout.outdated_report_directory):
            self.has_moved_report = True

    def list_changed_sources(self) -> list[str]:
        """Return the plug-in files that differ from the version of a current run."""
        versions = {version for run in self.runs.values() for version in run.source_files.items()}
        return sorted({path for path, digest in versions if has_source_changed(path, digest)})

    def _save_split(self, name: str, split: "Split") -> None:
        from ..splits import save_split

        directory = self.layout.splits_directory / name
        stored = read_intact_split(directory)
        expected = split.source_counts, split.iid_test_known, list(split.notes)
        if not stored or (stored.source_counts, stored.iid_test_known, stored.notes) != expected:
            self.move_outdated_report()
            with write_atomically(directory) as temporary:
                save_split(split, temporary)
                shutil.rmtree(directory, ignore_errors=True)

    def _deregister_runs(self, find_conflict: Callable[[PlannedRun], str | None]) -> None:
        self.index.pending = [run for run in self.index.pending if not find_conflict(run)]
        for name, run in list(self.runs.items()):
            if conflict := find_conflict(run):
                del self.runs[name]
                if conflict not in self._logged_conflicts:
                    self._logged_conflicts.add(conflict)
                    directory = self.layout.runs_directory
                    logger.warning("Replacing %s. Their files stay in %s.", conflict, directory)

    def _recover_index(self) -> StudyIndex:
        """Return an index of the runs in results.parquet, for a missing or damaged study.json."""
        path, names = self.layout.results_path, []
        if is_parquet_complete(path):
            names = pq.ParquetFile(path).read(["run"])["run"].unique().to_pylist()
        return StudyIndex(commands={}, runs=names)

    def _get_report_state(self) -> tuple[object, ...]:
        runs = {
            name: (run.status, self.index.has_newer_code(run)) for name, run in self.runs.items()
        }
        return runs, list(self.index.pending)

    def _update_index(self) -> None:
        index, runs = self.index, self.runs.values()
        index.commands = {
            command: current_names
            for command, names in index.commands.items()
            if (current_names := [name for name in names if name in self.runs])
        }
        index.command = "\n".join(index.commands)
        index.runs = sorted(self.runs)
        index.splits = sorted({run.split for run in runs})
        get_model_key = attrgetter("model", "dataset", "shift")
        model_keys = set(map(get_model_key, runs))
        index.skipped = [entry for entry in index.skipped if get_model_key(entry) not in model_keys]
        get_run_key = attrgetter("split", "model", "seed")
        run_keys = {(get_run_key(run), selection) for run in runs for selection in run.rules}
        index.pending = [r for r in index.pending if (get_run_key(r), r.selection) not in run_keys]


def _extract_planned_run(record: RunRecord) -> PlannedRun:
    return PlannedRun(**{key: getattr(record, key) for key in PlannedRun.model_fields})
