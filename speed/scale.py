"""Time an epoch on Yelp2018 and on ten times its edges: python speed/scale.py [MODEL ...]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import print_table, time_command, time_step

from shiftrec.models import resolve_model_spec
from shiftrec.splits import SideInformation, TrainingData, load_dataset
from shiftrec.splits.indexing import build_training_data

MODELS = ["mf", "lightgcn", "sgl", "xsimgcl", "hccf", "lightgcl"]
COPY_COUNTS, REPETITIONS, TIMED_STEPS = (1, 5, 10), 3, 7
REWIRED_FRACTION = 0.02


def replicate_graph(interactions: pd.DataFrame, copy_count: int) -> TrainingData:
    """Return copies of the graph, with REWIRED_FRACTION of the edges led to a random copy."""
    rng, user_copies = np.random.default_rng(0), np.arange(copy_count).repeat(len(interactions))
    is_rewired = rng.random(len(user_copies)) < REWIRED_FRACTION
    item_copies = np.where(is_rewired, rng.integers(copy_count, size=len(is_rewired)), user_copies)
    columns = {
        name: np.tile(interactions[name].cat.codes.astype(int), copy_count) * copy_count + copies
        for name, copies in {"user": user_copies, "item": item_copies}.items()
    }
    return build_training_data(pd.DataFrame(columns), SideInformation())[0]


def print_step_seconds(name: str, edge_file: str) -> None:
    users, items = np.load(edge_file)
    data = TrainingData(users.max() + 1, items.max() + 1, users, items)
    print(time_step(resolve_model_spec(name).build_model(data), TIMED_STEPS))


def main(names: list[str], temporary_directory: Path) -> None:
    interactions, rows = load_dataset("yelp2018").given["train"], []
    paths = [temporary_directory / f"{copy_count}.npy" for copy_count in COPY_COUNTS]
    for copy_count, path in zip(COPY_COUNTS, paths, strict=True):
        data = replicate_graph(interactions, copy_count)
        np.save(path, [data.users, data.items])
    for name in names:
        repetitions = [
            [time_command(sys.executable, __file__, name, path) for path in paths]
            for _ in range(REPETITIONS)
        ]
        seconds = np.median([[float(run.last_line) for run in runs] for runs in repetitions], 0)
        gigabytes = [run.peak_gigabytes for run in repetitions[0]]
        rows.append(
            {
                "model": name,
                "epoch (s)": seconds[0],
                "time, 1 to 10": seconds[2] / seconds[0],
                "time, 5 to 10": seconds[2] / seconds[1],
                "GB": gigabytes[0],
                "memory, 1 to 10": gigabytes[2] / gigabytes[0],
            }
        )
    print_table("Ten times the edges", rows)


if __name__ == "__main__":
    if sys.argv[-1].endswith(".npy"):
        print_step_seconds(*sys.argv[1:])
    else:
        with TemporaryDirectory() as directory:
            main(sys.argv[1:] or MODELS, Path(directory))
