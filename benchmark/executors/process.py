"""Tasks in local processes. Each has its own pool, so that one crash affects no other task."""

import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from threading import Thread
from time import sleep

import psutil
from cloudpickle import dumps
from loky import ProcessPoolExecutor
from loky.process_executor import BrokenProcessPool

from ...common.errors import ShiftrecError
from ..task import Task, TaskResult
from .protocol import (
    WORKER_DIED,
    Executor,
    create_failed_result,
    get_task_result,
    run_serialized_task,
    serialize_task,
)

MAX_ATTEMPTS = 3
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


@contextmanager
def start_process_executor(process_count: int, threads: int, device: str) -> Iterator[Executor]:
    """Yield an executor with `process_count` workers of `threads` threads each."""
    environments = build_worker_environments(process_count, threads, device)

    def start_pool(slot: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, initializer=_initialize_worker, initargs=(os.getpid(),), env=environments[slot]
        )

    pools = [start_pool(slot) for slot in range(process_count)]

    def submit_task(task: Task, slot: int) -> Future[TaskResult]:
        arguments = serialize_task(task), dumps(task.split), threads
        try:
            return pools[slot].submit(run_serialized_task, *arguments)
        except BrokenProcessPool:
            pools[slot] = start_pool(slot)
            return pools[slot].submit(run_serialized_task, *arguments)

    def run_tasks(tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult]]:
        queue, idle_slots = deque((task, 1) for task in tasks), list(range(process_count))
        running: dict[Future[TaskResult], tuple[Task, int, int]] = {}
        while queue or running:
            while queue and idle_slots:
                (task, attempt), slot = queue.popleft(), idle_slots.pop()
                running[submit_task(task, slot)] = task, attempt, slot
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, attempt, slot = running.pop(future)
                idle_slots.append(slot)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield task, get_task_result(task, future)
                elif attempt < MAX_ATTEMPTS:
                    queue.appendleft((task, attempt + 1))
                else:
                    yield task, create_failed_result(task, WORKER_DIED)

    try:
        yield run_tasks
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def build_worker_environments(
    process_count: int, threads: int, device: str
) -> list[dict[str, str]]:
    """Return each worker's environment variables: its thread limit, and on CUDA its own GPU."""
    thread_limits = dict.fromkeys(THREAD_VARIABLES, str(threads))
    if device != "cuda":
        return [thread_limits] * process_count
    import torch

    gpu_count = torch.cuda.device_count()
    if process_count > gpu_count:
        raise ShiftrecError(
            f"`jobs={process_count}` needs one GPU for each job, and there are {gpu_count}."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else list(map(str, range(gpu_count)))
    return [thread_limits | {"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus[:process_count]]


def _initialize_worker(parent_pid: int) -> None:
    """Leave SIGINT to the parent, and exit when the parent does, even if it is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid and psutil.pid_exists(parent_pid):
            sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=exit_with_parent, daemon=True).start()
