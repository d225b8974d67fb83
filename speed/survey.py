"""Time every feature through the CLI and Python: python speed/survey.py [SECTION ...]"""

import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from shutil import copy
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd
from synthetic_data import write_dataset
from timing import SHIFTREC, CommandResult, print_table, time_call, time_command

from shiftrec.benchmark import run
from shiftrec.models import resolve_model_spec
from shiftrec.models.registry import COMPONENTS, MODELS
from shiftrec.reports import write_report
from shiftrec.splits import Dataset, ReadOptions, load_dataset, make_split, save_split
from shiftrec.splits.shifts.registry import SHIFTS

Rows = Iterator[dict[str, Any]]
Record = dict[str, Any]
TEMPORARY_DIRECTORY = TemporaryDirectory()
SMALL_ROW_COUNT, MEDIUM_ROW_COUNT, LARGE_ROW_COUNT = 10_000, 300_000, 2_000_000


def create_temporary_path(name: str = "out") -> Path:
    """Return a path that does not exist yet, in a new directory."""
    return Path(mkdtemp(dir=TEMPORARY_DIRECTORY.name), name)


@cache
def get_dataset_directory(row_count: int) -> Path:
    return write_dataset(create_temporary_path("generated"), row_count)


def format_costs(python_seconds: float, command: CommandResult) -> dict[str, float]:
    return {"Python": python_seconds, "CLI": command.seconds, "GB": command.peak_gigabytes}


def time_startup() -> Rows:
    for arguments in (["--help"], ["list"], ["run", "--help"]):
        seconds = median(time_command(SHIFTREC, *arguments).seconds for _ in range(5))
        yield {"command": " ".join(arguments), "seconds": seconds}


def time_readers() -> Rows:
    """Time `load_dataset`, and `shiftrec audit`, which also checks the data."""
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        interactions = pd.read_csv(get_dataset_directory(row_count) / "ratings.csv")
        dated = interactions.assign(time=pd.to_datetime(interactions["time"], unit="s"))
        lists = interactions["item"].astype(str).groupby(interactions["user"]).agg(" ".join)
        writers = {
            "plain.csv": partial(interactions.to_csv, index=False),
            "quoted.csv": partial(interactions.to_csv, index=False, quoting=1),
            "dates.tsv": partial(dated.to_csv, index=False, sep="\t"),
            "lists.txt": partial(
                Path.write_text, data="\n".join(lists.index.astype(str) + " " + lists)
            ),
            "log.jsonl": partial(interactions.to_json, orient="records", lines=True),
            "log.parquet": interactions.to_parquet,
        }
        for name, write_file in writers.items():
            write_file(path := create_temporary_path(name))
            command = time_command(SHIFTREC, "audit", path)
            costs = format_costs(time_call(load_dataset, path), command)
            yield {"rows": row_count, "file": name, **costs}


def write_split(dataset: Dataset, shift: str) -> None:
    save_split(make_split(dataset, shift), create_temporary_path())


def time_shifts() -> Rows:
    """Time splitting and saving a loaded dataset. The CLI's time includes reading it."""
    for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
        directory = get_dataset_directory(row_count)
        ratings, exposed = directory / "ratings.csv", directory / "exposed.csv"
        (predefined := create_temporary_path()).mkdir()
        copy(ratings, predefined / "train.csv")
        copy(exposed, predefined / "test_ood.csv")
        unsplit = load_dataset(ratings, ReadOptions(unbiased=exposed))
        for shift in SHIFTS:
            source = [predefined] if shift == "given" else [ratings, "--unbiased", exposed]
            dataset = load_dataset(predefined) if shift == "given" else unsplit
            seconds = time_call(write_split, dataset, shift)
            options = ["--shift", shift, "--out", create_temporary_path()]
            command = time_command(SHIFTREC, "split", *source, *options)
            yield {"rows": row_count, "shift": shift, **format_costs(seconds, command)}


def run_models(names: list[str], row_count: int, interface: str, epochs: int) -> dict[str, Record]:
    """Return each model's run record, for a training of `epochs` epochs with one validation."""
    dataset, output_directory = get_dataset_directory(row_count), create_temporary_path()
    settings = {"epochs": epochs, "checks": 1}
    if interface == "Python":
        run(dataset, models=names, set=settings, out=output_directory, report=False)
    else:
        options = [f"--set={key}={value}" for key, value in settings.items()]
        options += ["--models", ",".join(names), "--no-report", "--out", str(output_directory)]
        time_command(SHIFTREC, "run", dataset, *options)
    records = (json.loads(path.read_text()) for path in output_directory.glob("runs/*/run.json"))
    return {record["model"]: record for record in records}


def extrapolate_seconds(one_epoch: Record, record: Record, epochs: int) -> float:
    """Return the seconds of a run with default settings, from runs of 1 and of `epochs` epochs.

    The difference between the two runs excludes fixed costs, such as the initialization.
    """
    settings = resolve_model_spec(record["model"]).settings
    defaults = {key.split(".")[1]: value for key, value in settings.items()}
    short, long = (fit["fit_seconds"] - fit["validation_seconds"] for fit in (one_epoch, record))
    training = long + (long - short) / (epochs - 1) * (defaults.get("epochs", epochs) - epochs)
    validation = record["validation_seconds"] * defaults.get("checks", 1)
    return training + validation + record["test_seconds"]


def time_models() -> Rows:
    names = [*MODELS, *(f"lightgcn+{component}" for component in COMPONENTS)]
    rows: dict[str, dict[str, Any]] = {name: {"model": name} for name in names}
    for row_count, epochs in ((SMALL_ROW_COUNT, 30), (MEDIUM_ROW_COUNT, 5)):
        for interface in ("Python", "CLI"):
            # The longer runs come first, so that compiling a kernel cannot make a slope negative.
            records = run_models(names, row_count, interface, epochs)
            for name, one_epoch in run_models(names, row_count, interface, 1).items():
                seconds = extrapolate_seconds(one_epoch, records[name], epochs)
                rows[name][f"{interface} {row_count}"] = seconds
    yield from rows.values()


def time_reports() -> Rows:
    names, settings = ["pop", "recentpop", "random", "mf", "mf+ips"], {"epochs": 2, "checks": 1}
    for row_count, seed_count in ((SMALL_ROW_COUNT, 2), (MEDIUM_ROW_COUNT, 10)):
        dataset, directory = get_dataset_directory(row_count), create_temporary_path()
        options = {"shift": "popularity,temporal", "seeds": seed_count, "set": settings}
        run(dataset, models=names, **options, out=directory, report=False)
        command = time_command(SHIFTREC, "report", directory, "--out", create_temporary_path())
        costs = format_costs(time_call(write_report, directory), command)
        yield {"rows": row_count, "runs": 2 * seed_count * len(names), **costs}


SECTIONS = {
    "startup": time_startup,
    "readers": time_readers,
    "shifts": time_shifts,
    "models": time_models,
    "reports": time_reports,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        print_table(section, SECTIONS[section]())
