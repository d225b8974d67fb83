"""`run`. For a finished study, it neither imports torch nor reads the data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..common.errors import ShiftrecError
from .calls import format_call, open_output_directory
from .input_hash import hash_study_inputs
from .overrides import ResolvedStudy, extract_execution_config, resolve_study
from .reporting import update_report
from .store import Store, open_store
from .stored_files import validate_output_directory
from .study import ExecutionConfig

logger = logging.getLogger(__name__)


class RunsFailed(ShiftrecError):
    """Some runs failed. The others are stored, and `results` has their rows."""

    def __init__(self, failures: Sequence[str], results: pd.DataFrame) -> None:
        heading = f"{len(failures)} run(s) failed. Repeating the command tries only those again."
        super().__init__("\n".join([heading, *failures]))
        self.results = results


def run(
    data: Any, *, out: str | Path | None = None, report: bool = True, **options: Any
) -> pd.DataFrame:
    """Run the jobs of a study that the results directory does not have yet.

    Args:
        data: A catalogue name, a path, a frame, a Dataset or a Split, or a list of these; or a
            Study, a study file or a bundled study's name.
        out: The results directory. If None, nothing is kept and no report is written.
        report: Whether to write the HTML report.
        options: The options of `shiftrec run` with underscores, as in `shift="temporal"`,
            `models=["lightgcn", MyModel]`, `seeds=3`, `set={"epochs": 20}` or `jobs=4`.
    Returns:
        All rows of the directory's results.parquet.
    Raises:
        RunsFailed: A run failed. It is raised after all other runs have finished.
    """
    execution, study_options = extract_execution_config(options)
    study = resolve_study(data, study_options)
    if out is None:
        if execution.tensorboard:
            raise ShiftrecError("`tensorboard=True` needs `out`, to keep the event files in.")
        study = study.model_copy(update={"keep_weights": False})
    with open_output_directory(out) as directory:
        command = format_call("run", data, **study_options, out=out)
        return run_study(study, directory, execution, command, report and out is not None)


def run_study(
    study: ResolvedStudy,
    directory: Path,
    execution: ExecutionConfig,
    command: str,
    should_report: bool,
) -> pd.DataFrame:
    """Do the work of `run`, and record `command` as the origin of the runs."""
    validate_output_directory(directory)
    input_hash, runner, failures = hash_study_inputs(study), None, []
    # Planning precedes the directory's creation, so that invalid input leaves nothing behind.
    if not Store(directory).is_complete(input_hash):
        from .runner import StudyRunner

        runner = StudyRunner(study, directory, execution)
    with open_store(directory) as store:
        if store.is_complete(input_hash):
            logger.info("Every run is already finished.")
        else:
            from .runner import StudyRunner

            runner = runner or StudyRunner(study, directory, execution)
            if not (failures := runner.run_plan(store, command)):
                store.mark_complete(input_hash)
        results = pd.read_parquet(store.layout.results_path)
        update_report(store, should_report and len(results) > 0)
    if failures:
        raise RunsFailed(failures, results)
    return results
