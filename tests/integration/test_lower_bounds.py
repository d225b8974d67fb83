"""Uses of dependencies that differ between versions. `tox -e lowest` runs these at the bounds."""

import errno
import subprocess
import sys

import pytest

from shiftrec.benchmark import run
from shiftrec.models.training import trainer

OPTIONS = {"models": "lightgcn", "set": {"epochs": 20}, "threads": 1, "report": False}


def test_run_resumes_from_checkpoint_after_interrupt(dataset, tmp_path, monkeypatch):
    expected, steps, run_step = run(dataset, **OPTIONS), [], trainer.Trainer.run_step

    def interrupt_once(self, index):
        steps.append(index)
        if steps == list(range(6)):
            raise KeyboardInterrupt
        return run_step(self, index)

    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(trainer.Trainer, "run_step", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run(dataset, out=tmp_path, **OPTIONS)
    assert run(dataset, out=tmp_path, **OPTIONS).equals(expected)
    assert steps[:8] == [0, 1, 2, 3, 4, 5, 5, 6]
    assert not list(tmp_path.glob("checkpoints/*"))


def test_search_runs_tpe_trials(dataset, tmp_path):
    pytest.importorskip("optuna")
    run(dataset, models="ease", trials=7, out=tmp_path, report=False)
    assert len(list(tmp_path.glob("trials/*"))) == 7


def test_run_succeeds_without_flock(dataset, tmp_path, monkeypatch):
    def fail_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_flock)
    for model in ("pop", "ease"):
        results = run(dataset, models=model, out=tmp_path, report=False)
    assert set(results["model"]) == {"pop", "ease"}


@pytest.mark.parametrize(
    ("arguments", "status", "text"), [("run --help", 0, "--file"), ("run", 2, "Missing argument")]
)
def test_usage_messages_have_no_traceback(arguments, status, text):
    command = [sys.executable, "-c", "from shiftrec.benchmark.cli import main; main()"]
    process = subprocess.run([*command, *arguments.split()], capture_output=True, text=True)
    assert (process.returncode, "Traceback" in process.stderr) == (status, False)
    assert text in process.stdout + process.stderr
