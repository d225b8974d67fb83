"""Time shiftrec and RecBole on Yelp2018: python speed/side_by_side.py [VENV_DIRECTORY]"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd
from timing import SHIFTREC, print_table, time_command, time_step

from shiftrec.models import resolve_model_spec
from shiftrec.splits import TrainingData, export_split, load_dataset, make_split
from shiftrec.splits.indexing import build_training_data

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
ENGINES = ("dgl", "torch")
STEP_COUNTS = {"LightGCN": (8, 60), "SGL": (2, 5)}
"""The number of timed steps per repetition, for RecBole and for shiftrec."""
REPETITIONS = 3
"""The libraries alternate, so that a temporary load on the machine favors neither."""
RANKING, TOTAL, MEMORY = "full ranking (s)", "one epoch | whole command (s)", "peak memory (GB)"


def install_recbole(venv_directory: Path) -> Path:
    """Install RecBole into a virtual environment, and return its interpreter."""
    python = venv_directory / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv_directory], check=True)
    install = [python, "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "-r", SCRIPT_DIRECTORY / "recbole-requirements.txt"], check=True)
    subprocess.run([*install, "--no-deps", "recbole==1.2.1"], check=True)
    return python


def time_both_libraries(
    python: Path, export_directory: Path, data: TrainingData
) -> dict[tuple[str, str], float]:
    """Return one repetition's measurements by quantity and by library or engine."""
    measurements = {}
    script, config = SCRIPT_DIRECTORY / "recbole_timing.py", export_directory / "test_iid.yaml"
    for name, (recbole_steps, shiftrec_steps) in STEP_COUNTS.items():
        run = time_command(python, script, name, config, recbole_steps, cwd=export_directory.parent)
        timings = json.loads(run.last_line)
        measurements[f"{name} step (s)", "RecBole"] = timings["step_seconds"]
        if "ranking_seconds" in timings:
            measurements[RANKING, "RecBole"] = timings["ranking_seconds"]
            measurements[TOTAL, "RecBole"] = timings["step_seconds"] * timings["steps_per_epoch"]
            measurements[MEMORY, "RecBole"] = run.peak_gigabytes
        for engine in ENGINES:
            model = resolve_model_spec(name, "paper").build_model(data, engine=engine)
            measurements[f"{name} step (s)", engine] = time_step(model, shiftrec_steps)
    return measurements


def time_lightgcn_command(engine: str, output_directory: Path) -> dict[str, float]:
    """Return the cost and the scores of training and testing LightGCN with the CLI."""
    options = ["--models", "lightgcn", "--selection", "last", "--engine", engine]
    run = time_command(SHIFTREC, "run", "yelp2018", *options, "--out", output_directory)
    results = pd.read_parquet(output_directory / "results.parquet").query("not matched")
    record = json.loads(next(output_directory.glob("runs/*/run.json")).read_text())
    return {
        RANKING: record["test_seconds"],
        TOTAL: run.seconds,
        MEMORY: run.peak_gigabytes,
        **results.set_index("metric")["value"][["recall@20", "ndcg@20"]],
    }


def main(venv_directory: Path, temporary_directory: Path) -> None:
    python, export_directory = install_recbole(venv_directory), temporary_directory / "export"
    split = make_split(load_dataset("yelp2018"), "popularity")
    export_split(split, "recbole", export_directory)
    data = build_training_data(split.train, split.side)[0]
    repetitions = [time_both_libraries(python, export_directory, data) for _ in range(REPETITIONS)]
    medians = {key: median(repetition[key] for repetition in repetitions) for key in repetitions[0]}
    # This run compiles the kernels, so that the timed ones do not.
    warm_up_directory = temporary_directory / "warm-up"
    time_command(SHIFTREC, "run", "yelp2018", "--set=epochs=1", "--out", warm_up_directory)
    for engine in ENGINES:
        measurements = time_lightgcn_command(engine, temporary_directory / engine)
        medians |= {(quantity, engine): value for quantity, value in measurements.items()}
    table = pd.Series(medians).unstack()
    ratios = {f"ratio, {engine}": table["RecBole"] / table[engine] for engine in ENGINES}
    print_table("Yelp2018", table.assign(**ratios).reset_index(names="quantity").to_dict("records"))


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        main(Path(sys.argv[1] if sys.argv[1:] else "build/recbole").resolve(), Path(directory))
