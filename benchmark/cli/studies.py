"""`shiftrec run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...splits.datasets.options import ReadOptions
from ...splits.shifts.config import BUILT_IN_CONFIGS
from ..overrides import ResolvedStudy, extract_execution_config, resolve_study
from ..study import ExecutionConfig, Study
from .console import print_message, print_table
from .options import (
    ReportOption,
    ShiftSetOption,
    add_config_options,
    format_command_line,
    parse_assignments,
)
from .results import print_results


@add_config_options(Study, ExecutionConfig, *BUILT_IN_CONFIGS.values(), ReadOptions)
def run_study_command(
    data: Annotated[
        str,
        Argument(
            help="A catalogue name, a log file, a dataset directory, a stored split, a study file "
            "or a bundled study."
        ),
    ],
    out: Annotated[
        Path | None, Option(help="The results directory.  [default: results/DATA]")
    ] = None,
    shift: Annotated[
        str | None,
        Option(help="Shifts or file.py:Class, separated by commas.  [default: popularity]"),
    ] = None,
    shift_set: ShiftSetOption = None,
    report: ReportOption = True,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs, and run none.")] = False,
    **options: Any,
) -> None:
    """Train models, and compare their IID and OOD scores."""
    execution, options = extract_execution_config(options)
    options["set"] = parse_assignments("set", options["set"])
    options |= {"shift": shift, "shift_set": parse_assignments("shift_set", shift_set)}
    study = resolve_study(data, options)
    directory = (out or Path("results", Path(data).resolve().stem)).expanduser()
    if dry_run:
        _print_jobs(study, directory)
        return

    from ..api import RunsFailed, run_study

    try:
        run_study(study, directory, execution, format_command_line(), report)
    except RunsFailed as error:
        if len(error.results):
            print_results(directory, report)
        raise
    except KeyboardInterrupt:
        print_message("Interrupted. Finished runs are kept: repeat the command to resume.")
        raise
    print_results(directory, report)


def _print_jobs(study: ResolvedStudy, directory: Path) -> None:
    from ..planner import create_plan
    from ..store import Store
    from ..stored_files import read_job_record, validate_output_directory
    from ..tuning import tune_jobs

    validate_output_directory(directory)
    store, rows = Store(directory), []
    for job in tune_jobs(create_plan(study, store.planned_runs).jobs, store.layout):
        is_trained = (store.layout.trainings_directory / job.training_name).is_dir()
        state = "to evaluate" if is_trained else "to do"
        state = "finished" if read_job_record(store.layout, job) else state
        selections = ", ".join(job.selections)
        rows.append((job.split_id, job.label, job.seed, selections, job.trial_count, state))
    print_table(["split", "model", "seed", "selection", "trials", "state"], rows)
