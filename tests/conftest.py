import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from shiftrec import splits
from shiftrec.benchmark import cli

# Tests run in parallel, on inputs that are too small for threads to help.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real datasets."""
    if not os.environ.get("SHIFTREC_DATA"):
        pytest.skip("SHIFTREC_DATA does not name a directory of real datasets")
    return Path(os.environ["SHIFTREC_DATA"]).resolve()


@pytest.fixture(scope="session")
def get_pairs():
    """Return the set of a frame's (user, item) pairs."""
    return lambda frame: set(zip(frame["user"], frame["item"], strict=True))


@pytest.fixture(scope="session")
def dataset():
    return splits.simulate(seed=0, n_users=200, n_items=150)


@pytest.fixture(scope="session")
def split(dataset):
    return splits.make_split(dataset, "popularity", severities=[0.5, 2])


@pytest.fixture(scope="session")
def log_path(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "log.csv"
    dataset.log.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def get_plugin():
    """Return the reference to a class in plugin_models.py."""
    return lambda name: f"{Path(__file__).with_name('plugin_models.py')}:{name}"


@pytest.fixture(scope="session")
def get_example():
    """Return the absolute form of a reference such as "focal.py:Focal" in examples/."""
    return lambda reference: str(Path(__file__).parents[1] / "examples" / reference)


@pytest.fixture(scope="session")
def parse_split():
    """Return a predefined split from partitions that are written as "user item, user item"."""

    def parse_partitions(**partitions):
        frames = {
            name: pd.DataFrame(
                map(str.split, text.split(",")), columns=["user", "item"], dtype="category"
            )
            for name, text in partitions.items()
        }
        return splits.make_split(splits.Dataset("manual", frames["train"], given=frames), "given")

    return parse_partitions


@pytest.fixture(scope="session")
def read_runs():
    """Return the content of each current run.json, with the run's `directory`."""

    def read_records(results_directory):
        names = json.loads((results_directory / "study.json").read_text())["runs"]
        directories = [results_directory / "runs" / name for name in names]
        return [json.loads((d / "run.json").read_text()) | {"directory": d} for d in directories]

    return read_records


@pytest.fixture
def executed_jobs(monkeypatch):
    """The jobs that the serial executor runs during the test."""
    from shiftrec.benchmark.executors import factory

    jobs, run_task = [], factory.run_task

    def record_task(task, *arguments):
        jobs.extend(task.jobs)
        return run_task(task, *arguments)

    monkeypatch.setattr(factory, "run_task", record_task)
    return jobs


@pytest.fixture
def fitted_models(monkeypatch):
    """The class name of each model that this process trains or solves during the test."""
    from shiftrec.models.recommender import fitting

    names, fit_model = [], fitting.fit_model

    def record_fit(model, *arguments, **options):
        names.append(type(model).__name__)
        return fit_model(model, *arguments, **options)

    monkeypatch.setattr(fitting, "fit_model", record_fit)
    return names


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the command line in this process, and return its exit status and all its output."""
    monkeypatch.setattr(cli, "tune_process", lambda: None)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["shiftrec", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return raised.value.code, "".join(capsys.readouterr())

    return run_command
