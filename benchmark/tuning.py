"""Hyperparameter search. Proposals and trials are stored, so a search resumes by replaying them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from types import ModuleType
from typing import Any

from scipy.stats.qmc import Sobol

from ..common.extras import import_extra
from ..common.layout import ResultsLayout
from ..common.records import Record, TrialRecord
from ..common.source_code import hash_values
from ..models.config import Choice, LogRange
from .job import Job
from .stored_files import read_intact_record, read_job_record

STARTUP_TRIAL_COUNT = 5
Proposal = dict[str, Any]
"""For each setting, an index into its `Choice` or a value in its `LogRange`."""


class SearchRecord(Record):
    """The content of a search's file."""

    proposals: list[Proposal] = [{}]


class Search:
    """The search of one model on one split under one selection. Trial 0 has the default settings.

    Samplers differ between library versions, so a proposal is made once and then read from `path`.
    """

    def __init__(self, job: Job, layout: ResultsLayout) -> None:
        self.job, self.space = job, dict(sorted(job.untuned_spec.search_space.items()))
        name = f"{replace(job, is_trial=True).name}-{hash_values(self.space)}"
        self.path = layout.searches_directory / f"{name}.json"
        self.record = read_intact_record(SearchRecord, self.path) or SearchRecord()
        self.trials: list[TrialRecord] = []

    def create_next_trial(self) -> Job:
        """Return the job of the trial that follows those in `trials`."""
        index, proposals = len(self.trials), self.record.proposals
        if index == len(proposals):
            propose = self._propose_sobol if index <= STARTUP_TRIAL_COUNT else self._propose_tpe
            proposals.append(propose(index))
        settings = {
            key: domain.values[value] if isinstance(domain := self.space[key], Choice) else value
            for key, value in proposals[index].items()
        }
        return replace(self.job, is_trial=True, tuned_settings=settings)

    def add_result(self, trial: Job, score: float | None) -> None:
        """Record the trial's validation score, which is None if the trial failed."""
        self.trials.append(TrialRecord(settings=trial.tuned_settings, score=score))

    def apply_best_settings(self, job: Job) -> Job:
        """Return `job` with the settings of the first trial that has the best score."""
        best = max(self.trials, key=lambda trial: -inf if trial.score is None else trial.score)
        return replace(job, tuned_settings=best.settings, trials=tuple(self.trials))

    def _propose_sobol(self, index: int) -> Proposal:
        # Without scrambling, the first three points are collinear.
        point = Sobol(len(self.space), scramble=True, rng=0).random(8)[index - 1]
        return {
            key: int(fraction * len(domain.values))
            if isinstance(domain, Choice)
            else _round_within(domain.low * (domain.high / domain.low) ** fraction, domain)
            for (key, domain), fraction in zip(self.space.items(), point, strict=True)
        }

    def _propose_tpe(self, index: int) -> Proposal:
        with _use_quiet_optuna() as optuna:
            distributions = {
                key: optuna.distributions.CategoricalDistribution(range(len(domain.values)))
                if isinstance(domain, Choice)
                else optuna.distributions.FloatDistribution(domain.low, domain.high, log=True)
                for key, domain in self.space.items()
            }
            sampler = optuna.samplers.TPESampler(seed=index, n_startup_trials=STARTUP_TRIAL_COUNT)
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for proposal, trial in zip(self.record.proposals[1:], self.trials[1:], strict=True):
                value = -inf if trial.score is None else trial.score
                study.add_trial(
                    optuna.create_trial(params=proposal, distributions=distributions, value=value)
                )
            return {
                key: _round_within(value, domain)
                if isinstance(domain := self.space[key], LogRange)
                else value
                for key, value in study.ask(distributions).params.items()
            }


def tune_jobs(
    jobs: Sequence[Job],
    layout: ResultsLayout,
    run_trials: Callable[[list[Job]], object] | None = None,
) -> list[Job]:
    """Return `jobs` with the best settings that seed 0 found. All searches advance in parallel.

    Args:
        run_trials: Runs and stores trials. If None, only stored trials count; nothing is written.
    """
    searches = {
        _get_search_key(j): Search(j, layout) for j in jobs if j.trial_count and j.seed == 0
    }
    for _ in range(max(job.trial_count for job in jobs)):
        trials = {search: search.create_next_trial() for search in searches.values()}
        if run_trials:
            for search in trials:
                search.record.write_file(search.path)
            run_trials(list(trials.values()))
        for search, trial in trials.items():
            record = read_job_record(layout, trial)
            search.add_result(trial, record.score if record else None)
    return [
        searches[_get_search_key(job)].apply_best_settings(job) if job.trial_count else job
        for job in jobs
    ]


def _get_search_key(job: Job) -> tuple[object, ...]:
    return job.split_id, job.label, job.selections


def _round_within(value: float, domain: LogRange) -> float:
    """Round to 3 digits, so that a job's key does not depend on a machine's rounding errors."""
    return min(max(float(f"{value:.3g}"), domain.low), domain.high)


@contextmanager
def _use_quiet_optuna() -> Iterator[ModuleType]:
    optuna = import_extra("optuna", "tune", "`trials`")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)
