"""Selection of the executor and of its thread count."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import loky
from rich.progress import Progress

from ..pipeline import run_task
from ..study import ExecutionConfig
from ..task import Task, TaskResult
from .dask import start_dask_executor
from .process import start_process_executor
from .protocol import Executor


def start_executor(
    config: ExecutionConfig, device: str, display: Progress
) -> AbstractContextManager[Executor]:
    """Return a context manager that starts and stops the executor that `config` requests."""
    if config.scheduler:
        return start_dask_executor(config.scheduler, config.threads)
    threads = config.threads or max(get_default_thread_count() // config.jobs, 1)
    if config.jobs > 1:
        return start_process_executor(config.jobs, threads, device)

    def run_tasks_serially(tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult]]:
        for task in tasks:
            yield task, run_task(task, task.read_cached_stages(), threads, display)

    return nullcontext(run_tasks_serially)


def get_default_thread_count() -> int:
    """Return OMP_NUM_THREADS if it is a positive integer, and otherwise the usable core count."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return int(requested) if requested.isdecimal() and int(requested) else loky.cpu_count()
