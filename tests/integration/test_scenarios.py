"""Bugs reported by users of other tools, where the case spans several packages."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from shiftrec.benchmark import run
from shiftrec.models import resolve_model_spec
from shiftrec.models.training.batch import Step
from shiftrec.splits import TrainingData, load_dataset, make_split, save_split


def test_per_user_scores_are_independent_of_global_seeds(dataset, tmp_path):
    for seed in (1, 2):
        np.random.seed(seed), torch.manual_seed(seed)
        run(dataset, models="mf", set={"epochs": 3}, out=tmp_path / str(seed), report=False)
    first, second = map(pd.read_parquet, tmp_path.glob("*/runs/*/per_user.parquet"))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_uniform_split_stores_achieved_counts_for_any_row_order(tmp_path):
    counts = {"a": 100, "b": 10, "c": 1, **{f"other {n}": 60 for n in range(8)}}
    rows = [(f"u{user}", item) for item, count in counts.items() for user in range(count)]
    log = pd.DataFrame(rows, columns=["user", "item"])
    split, reverse = (make_split(load_dataset(frame), "uniform") for frame in (log, log[::-1]))
    assert split.fingerprint == reverse.fingerprint
    save_split(split, tmp_path)
    items = pd.read_parquet(tmp_path / "items.parquet").set_index("item")
    # A fifth of 591 rows is 118.2, and a cap of 12 gives 9 x 12 + 9.
    assert items.loc[["a", "b", "c"], "pool_ood"].tolist() == [12, 9, 0]
    assert items.loc["c", "train"] == 1
    assert json.loads((tmp_path / "split.json").read_text())["counts"]["pool_ood"] == 117


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("name", ["lightgcn", "sgl", "xsimgcl", "lightgcl"])
def test_loss_is_finite_with_large_margins_and_isolated_node(name, recipe):
    data = TrainingData(4, 5, np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 3]))
    spec = resolve_model_spec(name, recipe).apply_settings({"init": 50})
    model = spec.apply_settings(
        dict.fromkeys({"temperature"} & spec.setting_keys, 0.01)
    ).build_model(data)
    batch = model.sample_batch(Step(progress=0.5))
    positive, negative = batch.compute_scores(model.encode())
    assert (positive[:, None] - negative[batch.positives.groups]).abs().max() > 200
    loss = model.compute_loss(batch)
    loss.backward()
    assert loss.isfinite() and model.table.grad.isfinite().all()


def test_dgl_import_error_affects_only_training(dataset, tmp_path):
    run(dataset, models="pop", engine="torch", out=tmp_path / "done", report=False)
    (tmp_path / "dgl.py").write_text("raise FileNotFoundError('no GraphBolt library')")

    def run_command(line):
        command = [sys.executable, "-c", "from shiftrec.benchmark.cli import main; main()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
        return subprocess.run(
            command + line.split(), cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert run_command("split simulated --out split").returncode == 0
    assert run_command("report done").returncode == 0
    process = run_command("run split --engine dgl")
    assert process.returncode == 1
    assert process.stderr.count("dgl==1.1.3") == 1 and "Traceback" not in process.stderr
