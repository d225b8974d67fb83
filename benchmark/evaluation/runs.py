"""Evaluation of a trained model on all tests of its split."""

from functools import cache, partial
from time import perf_counter

import numpy as np
import pandas as pd

from ...common.records import RunRecord, SelectionRecord, format_criterion
from ...models.ranking import Ranker, Ranking
from ...models.recommender.selection import ModelSelector
from ...splits import Split
from ..job import Job
from .diagnostics import (
    find_ranking_problems,
    find_training_problems,
    find_tuning_problems,
    list_cutoff_warnings,
)
from .evaluator import Evaluator
from .indexed_tests import IndexedTests
from .tables import build_curve_table, build_metric_tables, build_sweep_table


def evaluate_run(
    job: Job, split: Split, selector: ModelSelector, record: RunRecord
) -> dict[str, pd.DataFrame]:
    """Return the run's tables for the checkpoints in `record.choices`.

    The evaluation's timings, problems and warnings are added to `record`.
    """
    start_time, fitter, requested = perf_counter(), selector.fitter, job.selections[0]
    training = fitter.final_training
    tests = IndexedTests(split, training.id_index, fitter.mask, job.draws)
    evaluator = Evaluator(tests, job.cutoffs, job.plugin_metrics, job.seed)
    ranker = Ranker(fitter.mask, max(job.cutoffs), job.seed, fitter.threads)
    # Ranking all users keeps the blocks, and so every score, independent of the tests.
    users = np.flatnonzero(training.model.data.user_degrees)
    query_pairs = tests.exposed_pairs["user"].to_numpy(), tests.exposed_pairs["item"].to_numpy()

    @cache
    def compute_ranking(step: int, strength: float | None) -> Ranking:
        return ranker.rank_items(selector.create_final_scorer(step, strength), users, query_pairs)

    def get_choice(selection: str, severity: float | None) -> SelectionRecord:
        severity = split.severity if severity is None else severity
        return record.choices[format_criterion(selection, severity)]

    def get_selected_ranking(selection: str, severity: float | None) -> Ranking:
        choice = get_choice(selection, severity)
        return compute_ranking(choice.step, choice.strength)

    def get_swept_ranking(strength: float, severity: float | None) -> Ranking:
        return compute_ranking(get_choice(requested, None).step, strength)

    inference_start_time = perf_counter()
    get_selected_ranking(requested, None)
    record.inference_seconds = perf_counter() - inference_start_time

    by_selection = {name: partial(get_selected_ranking, name) for name in job.selections}
    tables = build_metric_tables(evaluator, by_selection, requested)
    if curve := fitter.validated_training.record.curve:
        tables["curve"] = build_curve_table(curve)
    if split.matched and job.spec.strengths:
        by_strength = {value: partial(get_swept_ranking, value) for value in job.spec.strengths}
        tables["sweep"] = build_sweep_table(evaluator, by_strength)

    problems = {}
    for criterion, choice in record.choices.items():
        problems[criterion] = find_training_problems(fitter.validated_training.record, criterion)
        problems[criterion] |= find_tuning_problems(
            job.untuned_spec.search_space, job.tuned_settings
        )
        if job.spec.name != "random":
            ranking = compute_ranking(choice.step, choice.strength)
            problems[criterion] |= find_ranking_problems(evaluator, ranking)
    record.problems = {criterion: list(warnings) for criterion, warnings in problems.items()}
    record.flags += list_cutoff_warnings(evaluator)
    record.flags += problems[fitter.inputs.primary_criterion].values()
    if failure_count := sum(trial.score is None for trial in job.trials):
        record.flags.append(f"{failure_count} of its {job.trial_count} tuning trials failed.")
    record.snips = tests.describe_snips()
    record.test_seconds = perf_counter() - start_time
    return tables
