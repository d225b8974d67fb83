"""The interface of an executor, and the transfer of tasks to other processes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace

import cloudpickle

from ...models.backends.process import tune_process
from ..job import JobResult
from ..task import Task, TaskResult

Executor = Callable[[Sequence[Task]], Iterator[tuple[Task, TaskResult]]]
"""Runs tasks, and yields each with its result as soon as it is complete."""

WORKER_DIED = "Its process died on every attempt. It may have run out of memory."


def serialize_task(task: Task) -> bytes:
    """Return the task with its cached stages, and without its split, which tasks share.

    A scheduler forwards bytes without importing torch.
    """
    return cloudpickle.dumps((replace(task, split=None), task.read_cached_stages()))  # type: ignore[arg-type]


def run_serialized_task(task_bytes: bytes, split_bytes: bytes, threads: int) -> TaskResult:
    """Run the result of `serialize_task` in a worker process."""
    tune_process()  # This must precede the import of torch.
    task, cached_stages = cloudpickle.loads(task_bytes)
    from ..pipeline import run_task

    return run_task(replace(task, split=cloudpickle.loads(split_bytes)), cached_stages, threads)


def get_task_result(task: Task, future: Future[TaskResult]) -> TaskResult:
    """Return the future's result. If the worker could not load the task, only that task fails."""
    if error := future.exception():
        return create_failed_result(task, f"{type(error).__name__}: {error}")
    return future.result()


def create_failed_result(task: Task, error: str) -> TaskResult:
    """Return a result in which all jobs of `task` have failed with the message `error`."""
    records = (job.create_record(status="failed", error=error) for job in task.jobs)
    return TaskResult(list(map(JobResult, records)))
