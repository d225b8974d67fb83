"""Time RecBole on an exported split, and print the result as JSON. It needs its own environment."""

import json
import sys
from statistics import median
from time import perf_counter
from typing import Any

import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer

USERS_PER_BLOCK, YELP2018_ITEM_COUNT = 256, 38_049
COMMON_SETTINGS = {
    "train_batch_size": 2048,
    "eval_batch_size": USERS_PER_BLOCK * YELP2018_ITEM_COUNT,
    "use_gpu": False,
}
MODEL_SETTINGS = {
    "LightGCN": {"n_layers": 3, "reg_weight": 1e-4, "require_pow": True},
    "SGL": {"n_layers": 3, "type": "ED", "drop_ratio": 0.1, "ssl_tau": 0.2, "ssl_weight": 0.1},
}


def time_model(name: str, config_file: str, step_count: int) -> dict[str, Any]:
    """Return `step_seconds`, `steps_per_epoch` and, for LightGCN, `ranking_seconds`."""
    config = Config(name, "split", [config_file], COMMON_SETTINGS | MODEL_SETTINGS[name])
    train, _, test = data_preparation(config, create_dataset(config))
    model = get_model(name)(config, train.dataset)
    trainer = get_trainer(config["MODEL_TYPE"], name)(config, model)
    model.train()
    batches, durations = iter(train), []
    for _ in range(step_count + 1):
        start_time = perf_counter()
        trainer.optimizer.zero_grad()
        model.calculate_loss(next(batches)).backward()
        trainer.optimizer.step()
        durations.append(perf_counter() - start_time)
    timings = {"step_seconds": median(durations[1:]), "steps_per_epoch": len(train)}
    if name == "LightGCN":
        start_time = perf_counter()
        trainer.evaluate(test, load_best_model=False)
        timings["ranking_seconds"] = perf_counter() - start_time
    return timings


if __name__ == "__main__":
    name, config_file, step_count = sys.argv[1:]
    del sys.argv[1:]  # RecBole parses the command line itself.
    torch.manual_seed(0)
    print(json.dumps(time_model(name, config_file, int(step_count))))
