"""The work of one task: train once, then select and evaluate for each job that shares it."""

import logging
import traceback
from collections.abc import Mapping
from threading import Lock
from time import perf_counter
from typing import Any

from rich.progress import Progress

from ..common.errors import ShiftrecError
from ..common.layout import MODEL_SUBDIRECTORY
from ..common.tracebacks import describe_error
from ..models.backends.process import retain_freed_memory
from ..models.backends.runtime import limit_threads, resolve_engine
from ..models.base import TrainedModel
from ..models.recommender.api import Recommender
from ..models.recommender.fitting import STAGES, ModelFitter
from ..models.recommender.inputs import build_split_inputs
from ..models.recommender.progress import ProgressCallback
from ..models.recommender.selection import ModelSelector
from ..models.recommender.training import has_storable_weights, serialize_training
from ..models.training.callbacks import Callback
from ..models.training.tensorboard import TensorBoardCallback
from .code_hashes import hash_modules, hash_shared_code
from .evaluation.runs import evaluate_run
from .job import Job, JobResult, get_library_versions
from .task import Task, TaskResult

logger = logging.getLogger(__name__)

MAX_CLOSED_FORM_BYTES = 2**28
"""Larger weights of a closed-form model are not stored, but solved again when they are needed."""
# Seeds and thread limits apply to the whole process, so its threads run one task at a time.
_task_lock = Lock()


def run_task(
    task: Task, cached_stages: Mapping[str, bytes], threads: int, display: Progress | None = None
) -> TaskResult:
    """Run the task's jobs. An exception is recorded as a failure of the jobs that it affects.

    Args:
        cached_stages: The stored trainings of the task, by stage.
        display: The display for a progress bar of the training.
    """
    environment: dict[str, Any] = {"threads": threads, "versions": get_library_versions()}
    with _task_lock, limit_threads(threads):
        try:
            _validate_code_version(task)
            environment["engine"] = resolve_engine(task.jobs[0].engine, task.jobs[0].device)
            fitter = _create_fitter(task, cached_stages, threads, display)
            _ = fitter.validated_training if task.jobs[0].is_trial else fitter.final_training
        except (Exception, SystemExit) as error:
            return TaskResult([_create_failure(job, error, environment) for job in task.jobs])
        results, distinct_files = [], dict[bytes, bytes]()
        for job in task.jobs:
            try:
                results.append(_run_job(job, task, fitter, environment))
            except (Exception, SystemExit) as error:
                results.append(_create_failure(job, error, environment))
            # The jobs' saved models are mostly identical, so they share their bytes in memory.
            for path, content in results[-1].files.items():
                results[-1].files[path] = distinct_files.setdefault(content, content)
        stages = _serialize_stages(fitter, task.jobs[0]) if task.jobs[0].keep_weights else {}
    return TaskResult(results, stages, has_trained=bool(fitter.trained_stages))


def _validate_code_version(task: Task) -> None:
    for job in task.jobs:
        if (job.code_hash, job.module_hashes) != (
            hash_shared_code(),
            hash_modules(job.module_hashes),
        ):
            raise ShiftrecError(
                "This worker has another version of shiftrec's code than the client. Install the "
                "same version, and do not edit it while a study runs."
            )


def _create_fitter(
    task: Task, cached_stages: Mapping[str, bytes], threads: int, display: Progress | None
) -> ModelFitter:
    job = task.jobs[0]
    inputs = build_split_inputs(task.split, job.selections)
    # A worker that cannot access the results directory trains without checkpoints or event files.
    has_access = task.checkpoint_directory.is_dir()
    callbacks: dict[str, list[Callback]] = {stage: [] for stage in STAGES}
    for stage, stage_callbacks in callbacks.items():
        if display:
            stage_callbacks.append(ProgressCallback(str(job), display, inputs.primary_criterion))
        if task.tensorboard_directory and has_access:
            stage_callbacks.append(TensorBoardCallback(task.tensorboard_directory / stage))
    return ModelFitter(
        job.training_spec,
        inputs,
        job.validation_metric,
        job.training_seed,
        job.engine,
        job.device,
        threads,
        callbacks,
        task.checkpoint_directory if has_access else None,
        cached_stages,
    )


def _run_job(job: Job, task: Task, fitter: ModelFitter, environment: dict[str, Any]) -> JobResult:
    selector, start_time = ModelSelector(job.spec, fitter, job.seed), perf_counter()
    record = job.create_record(status="done", **environment)
    if job.is_trial:
        selection = selector.select_checkpoints()[fitter.inputs.primary_criterion]
        record.score = selection.validation_score
        return JobResult(record)
    recommender = Recommender(
        job.spec, seed=job.seed, engine=job.engine, device=job.device, threads=fitter.threads
    )
    record.choices = recommender.fit_from_selector(selector)
    selection_seconds = perf_counter() - start_time
    files = _serialize_model(recommender, record.flags) if job.keep_weights else {}

    validated, final = fitter.validated_training.record, fitter.final_training.record
    trainings = [validated] if final is validated else [validated, final]
    record.steps, record.budget = final.step_count, final.max_steps
    record.fit_seconds = sum(training.seconds for training in trainings) + selection_seconds
    record.validation_seconds = validated.validation_seconds + selection_seconds
    record.parameter_count = final.parameter_count
    record.peak_memory_bytes = max(training.peak_memory_bytes for training in trainings)
    device_peaks = filter(None, (training.peak_device_memory_bytes for training in trainings))
    record.peak_device_memory_bytes = max(device_peaks, default=None)
    primary_step = record.choices[fitter.inputs.primary_criterion].step
    record.diagnostics = dict(final.diagnostics[selector.get_final_step(primary_step)])
    with retain_freed_memory(0):
        return JobResult(record, evaluate_run(job, task.split, selector, record), files)


def _serialize_model(recommender: Recommender, warnings: list[str]) -> dict[str, bytes]:
    """Return the model's files by their path in the run, or append to `warnings` on an error."""
    try:
        files = recommender.serialize_files(MAX_CLOSED_FORM_BYTES)
    except Exception as error:  # A plug-in's scores count even if its state cannot be stored.
        warnings.append(f"The weights could not be kept: {describe_error(error)}")
        return {}
    return {f"{MODEL_SUBDIRECTORY}/{name}": content for name, content in files.items()}


def _serialize_stages(fitter: ModelFitter, job: Job) -> dict[str, bytes]:
    """Return the newly trained stages that are worth caching."""
    stages = {}
    for stage, training in fitter.trained_stages.items():
        if job.is_trial and not isinstance(training.model, TrainedModel):
            continue  # A closed form is quick to solve, and each trial's weights are large.
        try:
            if has_storable_weights(training.model, MAX_CLOSED_FORM_BYTES):
                stages[stage] = serialize_training(training)
        except (Exception, SystemExit) as error:
            logger.debug("The training of %s is not cached: %s", job, describe_error(error))
    return stages


def _create_failure(job: Job, error: BaseException, environment: dict[str, Any]) -> JobResult:
    details = {"error": describe_error(error), "traceback": traceback.format_exc()}
    return JobResult(job.create_record(status="failed", **details, **environment))
