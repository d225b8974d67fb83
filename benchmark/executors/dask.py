"""Tasks on a Dask cluster. Inputs and results are transferred over Dask's own connections."""

import logging
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import loky
from cloudpickle import dumps

from ...common.errors import ShiftrecError
from ...common.extras import import_extra
from ...splits import Split
from ..task import Task, TaskResult
from .protocol import (
    WORKER_DIED,
    Executor,
    create_failed_result,
    get_task_result,
    run_serialized_task,
    serialize_task,
)

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 10
MAX_CACHED_TASKS_IN_FLIGHT = 16
"""A task with a cached training carries its weights, which occupy the scheduler's memory."""


@contextmanager
def start_dask_executor(address: str, threads: int | None) -> Iterator[Executor]:
    """Connect to the scheduler at `address`, and yield an executor.

    Args:
        threads: Threads per task. If None, each worker uses its fraction of its host's cores.
    """
    distributed = import_extra("distributed", "cluster", "`scheduler`")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShiftrecError(
            f"No Dask scheduler answers at {address} ({error}). Start one with the command "
            "dask scheduler, and pass its address as `scheduler='tcp://HOST:PORT'`."
        ) from error

    def submit_call(function: Callable[..., object], *arguments: object) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(function, *arguments, pure=False)

    @cache
    def submit_split(split: Split) -> Any:
        # As a task's result, unlike scattered data, a split outlives the worker that holds it.
        return submit_call(bytes, dumps(split))

    def run_tasks(tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult]]:
        if not client.nthreads():
            logger.warning("Waiting for a worker to join the cluster.")
        running, completed = {}, distributed.as_completed(loop=client.loop)
        cached_tasks = deque(task for task in tasks if task.training_directory.is_dir())

        def submit_task(task: Task) -> None:
            future = submit_call(
                _run_on_worker, serialize_task(task), submit_split(task.split), threads
            )
            running[future] = task
            completed.add(future)

        for task in tasks:
            if not task.training_directory.is_dir():
                submit_task(task)
        for _ in range(min(len(cached_tasks), MAX_CACHED_TASKS_IN_FLIGHT)):
            submit_task(cached_tasks.popleft())
        for future in completed:
            task = running.pop(future)
            if future.cancelled():
                raise ShiftrecError(
                    f"The connection to the scheduler at {address} was lost. Finished runs are "
                    "kept: repeat the command."
                )
            if cached_tasks:
                submit_task(cached_tasks.popleft())
            if isinstance(future.exception(), distributed.KilledWorker):
                yield task, create_failed_result(task, WORKER_DIED)
            else:
                yield task, get_task_result(task, future)

    with client:
        yield run_tasks


def _run_on_worker(task_bytes: bytes, split_bytes: bytes, threads: int | None) -> TaskResult:
    return run_serialized_task(task_bytes, split_bytes, threads or _count_worker_threads())


def _count_worker_threads() -> int:
    """Return this worker's fraction of its host's cores.

    Dask's nanny sets OMP_NUM_THREADS to 1, so that variable does not express the user's choice.
    """
    from distributed import get_client, get_worker
    from distributed.comm import get_address_host

    host = get_address_host(get_worker().address)
    worker_count = sum(get_address_host(address) == host for address in get_client().nthreads())
    return max(min(loky.cpu_count(), (os.cpu_count() or 1) // worker_count), 1)
