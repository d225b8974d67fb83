import os
from dataclasses import replace

import pytest
import torch

from shiftrec.benchmark import run
from shiftrec.benchmark.executors import process as process_executor
from shiftrec.benchmark.executors.factory import get_default_thread_count
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.planner import create_plan
from shiftrec.benchmark.task import Task
from shiftrec.common.errors import ShiftrecError


def test_process_executor_matches_serial_results_when_worker_is_killed(split, crashing_study):
    options, marker = crashing_study
    serial = run(split, **options)
    marker.touch()
    assert run(split, jobs=2, **options).equals(serial)
    assert not marker.exists()


def test_worker_environments_assign_one_gpu_per_process(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    environments = process_executor.build_worker_environments(2, 4, "cuda")
    assert [(env["CUDA_VISIBLE_DEVICES"], env["OMP_NUM_THREADS"]) for env in environments] == [
        ("3", "4"),
        ("5", "4"),
    ]
    with pytest.raises(ShiftrecError, match="`jobs=3` needs one GPU"):
        process_executor.build_worker_environments(3, 1, "cuda")


def test_default_thread_count_follows_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert get_default_thread_count() == 3


def test_process_executor_isolates_task_that_always_kills_its_worker(split, tmp_path, monkeypatch):
    class CallOnUnpickling:
        def __init__(self, function, *arguments):
            self.call = function, arguments

        def __reduce__(self):
            return self.call

    monkeypatch.setattr(process_executor, "MAX_ATTEMPTS", 2)
    task = Task(
        create_plan(resolve_study(split, {"models": "pop"})).jobs, split, tmp_path, tmp_path
    )
    calls = CallOnUnpickling(os._exit, 1), CallOnUnpickling(int, "x")
    tasks = [replace(task, tensorboard_directory=call) for call in calls]
    with process_executor.start_process_executor(1, 1, "cpu") as run_tasks:
        errors = [result.job_results[0].record.error for _, result in run_tasks(tasks)]
    assert "out of memory" in errors[0]
    assert "ValueError" in errors[1]
