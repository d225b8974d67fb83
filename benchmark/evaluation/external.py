"""`evaluate`: another framework's predictions, measured by the evaluator of built-in models."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.util import hash_pandas_object

from ...common.errors import ShiftrecError
from ...common.records import RunRecord
from ...common.source_code import hash_values
from ...metrics.registry import describe_metrics, resolve_plugin_metrics
from ...models.recommender.ground_truth import build_exclusion_mask
from ...splits import SideInformation, Split, read_predictions
from ...splits.indexing import build_training_data
from ..calls import format_call, open_output_directory
from ..code_hashes import hash_shared_code
from ..conflicts import extend_cutoffs, find_run_conflict
from ..job import (
    JobResult,
    SplitId,
    format_directory_name,
    get_library_versions,
    list_source_hashes,
)
from ..reporting import update_report
from ..sources import load_stored_split
from ..store import Store, open_store, write_job_result
from ..stored_files import read_finished_record, validate_output_directory
from ..study import PredictionsConfig
from .diagnostics import find_ranking_problems, list_cutoff_warnings
from .evaluator import Evaluator
from .exported_ids import restore_original_ids
from .indexed_tests import IndexedTests
from .predictions import ExternalRanking
from .tables import build_metric_tables

logger = logging.getLogger(__name__)


def evaluate(
    split: Split | str | Path,
    predictions: pd.DataFrame | str | Path,
    name: str,
    *,
    out: str | Path | None = None,
    report: bool = True,
    command: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Evaluate external predictions, and add them to a results directory as a run.

    Args:
        split: The split that the external model was trained on, or its directory.
        predictions: A frame or a file of `user`, `item` and `score` or `rank`; or a TREC run.
        name: The model's label in the results.
        out: The results directory. If None, nothing is kept and no report is written.
        command: The origin of the run that the report shows. By default, this call.
        options: `seed`, `selection`, `cutoffs`, `draws`, `metrics`, `ids`, and the fields of
            `FileFormat`.
    Returns:
        All rows of the directory's results.parquet.
    """
    options = {key: value for key, value in options.items() if value is not None}
    command = command or format_call("evaluate", split, predictions, name, **options, out=out)
    config = PredictionsConfig.parse_config({"name": name} | options)
    with open_output_directory(out) as directory:
        validate_output_directory(directory)
        existing = Store(directory)
        split = split if isinstance(split, Split) else load_stored_split(split)
        frame = restore_original_ids(read_predictions(predictions, config), split, config.ids)
        result = _evaluate_predictions(split, frame, config, existing)
        record = result.record
        key = hash_values(record.setup, record.split, record.lists, name, record.seed, record.rules)
        run_name = format_directory_name(split.dataset, split.shift, name, record.seed, key=key)
        with open_store(directory) as store:
            _validate_no_replacement(record, split, store)
            index = store.index
            store.begin_command(
                index.name or split.dataset, command, index.selection or record.selection
            )
            store.register_splits({record.split: split})
            if not read_finished_record(store.layout.runs_directory / run_name):
                write_job_result(store.layout.runs_directory / run_name, result)
            store.register_run(run_name)
            store.write_results()
            if config.selection is None:
                message = (
                    "The run is listed under %s selection. If that is wrong, pass `selection`."
                )
                logger.warning(message, record.selection)
            for warning in record.flags:
                logger.warning("%s", warning)
            update_report(store, should_write=report and out is not None)
            return pd.read_parquet(store.layout.results_path)


def _validate_no_replacement(record: RunRecord, split: Split, store: Store) -> None:
    """Raise `ShiftrecError` if the external run would deregister one of the study's own runs."""
    for old in store.runs.values():
        is_update = old.outside and old.split == record.split
        conflict = find_run_conflict(old, record) or store.find_version_conflict(old, [split])
        if conflict and not is_update:
            raise ShiftrecError(
                f"These predictions would replace {conflict} in {store.layout.root}. Evaluate them "
                f"on {store.layout.splits_directory / old.split} with a new `name`, or use another "
                "`out`."
            )


def _evaluate_predictions(
    split: Split, predictions: pd.DataFrame, config: PredictionsConfig, existing: Store
) -> JobResult:
    split_id, selection = (
        SplitId.from_split(split),
        config.selection or existing.index.selection or "iid",
    )
    cutoffs = extend_cutoffs(config.cutoffs, split_id, config.name, existing.planned_runs)
    metrics = resolve_plugin_metrics(config.metrics)
    # The candidates are the items that a built-in model would train on under the same selection.
    training_frames = [split.train, split.valid_iid] if selection == "last" else [split.train]
    _, id_index = build_training_data(pd.concat(training_frames), SideInformation())
    mask = build_exclusion_mask(id_index, split.get_seen_pairs(), split.candidates)
    tests = IndexedTests(split, id_index, mask, config.draws)
    evaluator = Evaluator(tests, cutoffs, metrics, config.seed)
    external = ExternalRanking(predictions, tests, max(cutoffs), config.seed)
    problems = find_ranking_problems(evaluator, external.ranking)
    metric_hashes = [(metric.name, metric.code_hash) for metric in metrics]
    record = RunRecord(
        **vars(split_id),
        status="done",
        model=config.name,
        display=config.name,
        seed=config.seed,
        selection=selection,
        rules=[selection],
        draws=config.draws,
        cutoffs=list(cutoffs),
        metrics=describe_metrics(metrics),
        source_files=list_source_hashes(metrics),
        outside=True,
        lists=hash_values(hash_pandas_object(predictions, index=False).sum()),
        setup=hash_values("outside", config.draws, cutoffs, metric_hashes, hash_shared_code()),
        versions=get_library_versions(),
        diagnostics=external.counts,
        flags=[*external.warnings, *list_cutoff_warnings(evaluator), *problems.values()],
        problems={selection: list(problems)},
        snips=tests.describe_snips(),
    )
    by_selection = {selection: lambda _: external.ranking}
    return JobResult(record, build_metric_tables(evaluator, by_selection, selection))
