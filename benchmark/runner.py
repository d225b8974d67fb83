"""Execution of a plan: submit the unfinished jobs, and store each result as it arrives."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from ..common.extras import import_extra
from ..common.io import write_atomically
from ..common.layout import ResultsLayout
from ..common.progress import create_progress_display
from ..common.records import RunRecord
from ..models.backends.runtime import resolve_engine
from .executors.factory import start_executor
from .executors.protocol import Executor
from .job import Job
from .overrides import ResolvedStudy
from .planner import create_plan
from .store import Store, write_job_result
from .stored_files import get_job_directory, read_job_record
from .study import ExecutionConfig
from .task import Task, TaskResult
from .tuning import tune_jobs

logger = logging.getLogger(__name__)


class StudyRunner:
    """Plans a study on construction, and checks that this machine can run its remaining jobs."""

    def __init__(self, study: ResolvedStudy, directory: Path, execution: ExecutionConfig) -> None:
        if study.trials:
            import_extra("optuna", "tune", "`trials`")
        if execution.tensorboard:
            import_extra("tensorboard", "tensorboard", "`tensorboard=True`")
        self.study, self.execution, self.layout = study, execution, ResultsLayout(directory)
        self.plan = create_plan(study, Store(directory).planned_runs)
        if not execution.scheduler and not all(map(self._is_finished, self.plan.jobs)):
            resolve_engine(study.engine, study.device)
        self._display, self._resources = create_progress_display(), ExitStack()
        self._executor: Executor | None = None

    def run_plan(self, store: Store, command: str) -> list[str]:
        """Tune, run and register all jobs, and return a message for each run that failed."""
        plan, failures = self.plan, []
        if self.study.primary_comparisons:
            store.index.primary_comparisons = list(self.study.primary_comparisons)
        store.begin_command(plan.title, command, self.study.selection[0], plan.skipped)
        store.register_splits({split_id.split: split for split_id, split in plan.splits.items()})
        store.register_plan([job.create_record() for job in plan.jobs])
        with self._resources, self._display:
            trial_count = sum(job.trial_count for job in plan.jobs if job.seed == 0)
            self._bar = self._display.add_task(
                "Jobs", total=len(plan.jobs) + trial_count, status=""
            )
            if trial_count:
                store.write_results()
            jobs = tune_jobs(plan.jobs, self.layout, self._run_trials)
            finished, unfinished = self._partition_jobs(jobs)
            if finished:
                logger.info("%d of %d runs are already finished.", len(finished), len(jobs))
            for job in finished:
                store.register_run(job.name)
            store.write_results()
            for job, record in self._run_jobs(unfinished):
                store.register_run(job.name)
                store.write_results()
                if record.error:
                    failures.append(f"{job}: {record.error}")
        return failures

    def _is_finished(self, job: Job) -> bool:
        return bool(read_job_record(self.layout, job))

    def _partition_jobs(self, jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
        """Return the finished and the unfinished `jobs`, and count the former as progress."""
        finished: list[Job] = []
        unfinished: list[Job] = []
        for job in jobs:
            (finished if self._is_finished(job) else unfinished).append(job)
        self._display.advance(self._bar, len(finished))
        return finished, unfinished

    def _run_trials(self, trials: Sequence[Job]) -> list[tuple[Job, RunRecord]]:
        _, unfinished = self._partition_jobs(trials)
        return list(self._run_jobs(unfinished))

    def _run_jobs(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, RunRecord]]:
        """Run and store `jobs`, with one task for all that share a training."""
        groups = defaultdict(list)
        for job in jobs:
            groups[job.training_name, job.selections].append(job)
        tasks = [self._create_task(group) for group in groups.values()]
        if tasks and self._executor is None:
            self._executor = self._resources.enter_context(
                start_executor(self.execution, self.study.device, self._display)
            )
        for task, result in self._executor(tasks) if self._executor else ():
            yield from self._store_result(task, result)

    def _create_task(self, jobs: Sequence[Job]) -> Task:
        layout, name = ResultsLayout(self.layout.root.resolve()), jobs[0].training_name
        (checkpoint_directory := layout.checkpoints_directory / name).mkdir(
            parents=True, exist_ok=True
        )
        return Task(
            tuple(jobs),
            self.plan.splits[jobs[0].split_id],
            layout.trainings_directory / name,
            checkpoint_directory,
            layout.tensorboard_directory / name if self.execution.tensorboard else None,
        )

    def _store_result(self, task: Task, result: TaskResult) -> Iterator[tuple[Job, RunRecord]]:
        for stage, content in result.trained_stages.items():
            with write_atomically(task.get_stage_path(stage)) as path:
                path.write_bytes(content)
        for job, job_result in zip(task.jobs, result.job_results, strict=True):
            write_job_result(get_job_directory(self.layout, job), job_result)
            _log_result(job, job_result.record, result.has_trained and job is task.jobs[0])
            self._display.advance(self._bar)
            yield job, job_result.record
        if result.trained_stages or not any(each.record.error for each in result.job_results):
            shutil.rmtree(task.checkpoint_directory, ignore_errors=True)


def _log_result(job: Job, record: RunRecord, has_trained: bool) -> None:
    if record.error:
        logger.error("Failed %s: %s", job, record.error)
    elif job.is_trial:
        metric, settings = record.validation_metric, job.tuned_settings or "its defaults"
        logger.info("Tried %s: validation %s %.4f with %s.", job, metric, record.score, settings)
    elif has_trained:
        logger.info(
            "Finished %s: %s steps in %.1f s.", job, f"{record.steps:,}", record.fit_seconds
        )
    else:
        logger.info("Finished %s, from an existing training.", job)
    for warning in record.flags:
        logger.warning("%s: %s", job, warning)
