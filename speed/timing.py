"""The timing of commands, calls and training steps, and the printing of results."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any, NamedTuple

import pandas as pd

from shiftrec.models import Callback, Model, TrainerState, fit_model

SHIFTREC = Path(sys.executable).with_name("shiftrec")
WARM_UP_STEPS = 4
# A child inherits its parent's peak memory, so a minimal process starts the command.
LAUNCHER_SOURCE = (
    "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]),"
    " 0); print(f'\\n{usage.ru_maxrss}'); sys.exit(bool(status))"
)


class CommandResult(NamedTuple):
    seconds: float
    peak_gigabytes: float
    last_line: str
    """The last non-empty line of the standard output."""


def time_command(*arguments: object, cwd: Path | None = None) -> CommandResult:
    """Run a command and return its cost. If it fails, exit with its error output."""
    with TemporaryFile("w+") as error_file:
        start_time = perf_counter()
        process = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER_SOURCE, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=error_file,
            text=True,
            cwd=cwd,
        )
        seconds = perf_counter() - start_time
        if process.returncode:
            error_file.seek(0)
            sys.exit(error_file.read())
    *lines, peak_kibibytes = process.stdout.splitlines()
    last_line = next(filter(None, reversed(lines)), "")
    return CommandResult(seconds, int(peak_kibibytes) * 1024 / 1e9, last_line)


def time_call(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """Return the seconds that one call of `function` takes."""
    start_time = perf_counter()
    function(*arguments, **options)
    return perf_counter() - start_time


def time_step(model: Model, step_count: int) -> float:
    """Return the median seconds of `step_count` CPU steps, once caches and the heap are warm."""
    end_times: list[float] = []

    class StepTimer(Callback):
        def on_step_end(self, state: TrainerState) -> None:
            end_times.append(perf_counter())

    fit_model(model, stop_step=WARM_UP_STEPS + step_count, callbacks=[StepTimer()])
    return median(pd.Series(end_times).diff()[WARM_UP_STEPS:])


def print_table(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format, na_rep="")
    print(f"\n{title}, on {os.cpu_count()} cores\n{table}", flush=True)
