"""Time training steps and full ranking on a GPU: python speed/gpu.py [DATASET]"""

import sys
from collections.abc import Iterator
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch

from shiftrec.models import Callback, Model, TrainerState, fit_model, resolve_model_spec
from shiftrec.models.ranking import ExclusionMask, Ranker
from shiftrec.splits import TrainingData, load_dataset, make_split
from shiftrec.splits.indexing import build_training_data

WARM_UP_STEPS, TIMED_STEPS, REPETITIONS, DEPTH = 10, 100, 5, 20


class StepTimer(Callback):
    """Records the mean step time. Steps are asynchronous, so only their total is meaningful."""

    def on_step_end(self, state: TrainerState) -> None:
        if state.step_count == WARM_UP_STEPS:
            torch.cuda.synchronize()
            self.start_time = perf_counter()

    def on_train_end(self, state: TrainerState) -> None:
        torch.cuda.synchronize()
        self.step_seconds = (perf_counter() - self.start_time) / TIMED_STEPS


def time_step(model: Model) -> float:
    timer = StepTimer()
    fit_model(model, stop_step=WARM_UP_STEPS + TIMED_STEPS, callbacks=[timer])
    return timer.step_seconds


def time_ranking(model: Model) -> float:
    data, start_time = model.data, perf_counter()
    ranker = Ranker(ExclusionMask(data.matrix, np.zeros(data.n_items, bool)), DEPTH, 0, 1)
    ranker.rank_items(model.create_scorer(), np.arange(data.n_users))
    return perf_counter() - start_time


def time_models(data: TrainingData) -> Iterator[dict[str, Any]]:
    for name in ("lightgcn", "sgl"):
        for recipe in ("fast", "paper"):
            model = resolve_model_spec(name, recipe).build_model(data, device="cuda")
            row: dict[str, Any] = {"model": name, "recipe": recipe}
            for column, measure in {"step": time_step, "ranking": time_ranking}.items():
                torch.cuda.reset_peak_memory_stats()
                row[f"{column} (ms)"] = 1e3 * median(measure(model) for _ in range(REPETITIONS))
                row[f"{column} (GB)"] = torch.cuda.max_memory_allocated() / 1e9
            yield row


if __name__ == "__main__":
    split = make_split(load_dataset(sys.argv[1] if sys.argv[1:] else "yelp2018"), "given")
    table = pd.DataFrame(time_models(build_training_data(split.train, split.side)[0]))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n{table.round(2)}")
