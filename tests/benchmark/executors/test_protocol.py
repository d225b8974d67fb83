import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from cloudpickle import dumps

from shiftrec.benchmark.executors import protocol
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.planner import create_plan
from shiftrec.benchmark.task import Task


@pytest.fixture
def run_on_worker(split, tmp_path, monkeypatch):
    """Run a job as a worker does that cannot access the results directory."""
    monkeypatch.setattr(protocol, "tune_process", lambda: None)

    def run_job(job):
        task = Task([job], split, tmp_path / "trainings", tmp_path / "checkpoints")
        result = protocol.run_serialized_task(protocol.serialize_task(task), dumps(split), 1)
        return result.job_results[0].record

    return run_job


def test_serialized_task_needs_no_file_of_client(split, get_plugin, tmp_path, run_on_worker):
    file = Path(shutil.copy(get_plugin("").removesuffix(":"), tmp_path))
    (job,) = create_plan(resolve_study(split, {"models": f"{file}:Constant"})).jobs
    file.unlink()
    assert run_on_worker(job).status == "done"
    assert not list(tmp_path.iterdir())


def test_worker_rejects_other_version_of_shared_or_method_code(split, run_on_worker):
    (job,) = create_plan(resolve_study(split, {"models": "pop"})).jobs
    edited = {cls: dict.fromkeys(modules, "older") for cls, modules in job.modules_by_class.items()}
    for other in (replace(job, code_hash="older"), replace(job, modules_by_class=edited)):
        assert "another version" in run_on_worker(other).error
