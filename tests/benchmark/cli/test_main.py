import io
import json
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pandas as pd
import pytest

from shiftrec.benchmark import run
from shiftrec.benchmark.study import ExecutionConfig, Study
from shiftrec.common.errors import ShiftrecError
from shiftrec.models import Recommender
from shiftrec.splits.shifts.config import BUILT_IN_CONFIGS

LIST_IMPORTS = """
import atexit, sys
from shiftrec.benchmark.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""


def run_in_subprocess(*arguments, hash_seed="0"):
    command = [sys.executable, "-c", LIST_IMPORTS, *map(str, arguments)]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return process.returncode, set(process.stdout.split())


@pytest.mark.parametrize("arguments", [["--help"], ["list"]])
def test_help_and_list_import_no_heavy_library(arguments):
    status, modules = run_in_subprocess(*arguments)
    assert status == 0
    assert "typer" in modules
    assert not modules & {"numpy", "pandas", "torch"}


def test_run_matches_uninterrupted_results_after_process_is_killed(
    log_path, get_plugin, tmp_path, run_cli
):
    marker = tmp_path / "marker"
    study = ["run", log_path, "--models", f"lightgcn,{get_plugin('DiesOnce')},pop", "--no-report"]
    study += [
        "--set",
        "epochs=4",
        "--set",
        f"marker={marker}",
        "--threads",
        1,
        "--engine",
        "torch",
        "--out",
    ]
    assert run_cli(*study, tmp_path / "a")[0] == 0
    marker.touch()
    assert run_in_subprocess(*study, tmp_path / "b", hash_seed="1")[0] != 0
    assert run_in_subprocess(*study, tmp_path / "b", hash_seed="2")[0] == 0
    uninterrupted, resumed = ((tmp_path / name / "results.parquet").read_bytes() for name in "ab")
    assert resumed == uninterrupted


def test_finished_study_imports_no_training_library(log_path, tmp_path, run_cli):
    study = "run", log_path, "--models", "ease+logpop", "--no-report", "--out", tmp_path
    assert run_cli(*study)[0] == 0
    status, modules = run_in_subprocess(*study)
    assert status == 0
    assert not modules & {"torch", "numba", "matplotlib"}


def test_subcommands_accept_each_others_output(log_path, tmp_path, run_cli, read_runs):
    split, out = tmp_path / "split", tmp_path / "out"
    assert (
        run_cli(
            "split", log_path, "--shift", "temporal", "--cut", 0.7, "--core", 2, "--out", split
        )[0]
        == 0
    )
    assert json.loads((split / "split.json").read_text())["settings"]["cut"] == 0.7
    assert run_cli("audit", split)[0] == 0
    assert run_cli("export", split, "--format", "lightgcn", "--out", tmp_path / "files")[0] == 0
    assert (tmp_path / "files" / "train.txt").is_file()
    assert run_cli("run", split, "--models", "pop", "--no-report", "--out", out)[0] == 0
    lists = read_runs(out)[0]["directory"] / "ranked.parquet"
    options = ["--predictions", lists, "--name", "Theirs", "--no-report", "--out", out]
    assert run_cli("evaluate", split, *options)[0] == 0
    assert len(json.loads((out / "study.json").read_text())["command"].splitlines()) == 2
    status, output = run_cli("report", out)
    assert status == 0
    assert "Theirs" in output
    assert "Theirs" in (out / "report" / "index.html").read_text()


def test_audit_exits_with_error_when_test_leaks_into_training(log_path, tmp_path, run_cli):
    run_cli("split", log_path, "--out", tmp_path)
    leaked = pd.concat(
        pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("train", "test_ood")
    )
    leaked.to_parquet(tmp_path / "train.parquet")
    status, output = run_cli("audit", tmp_path)
    assert status == 1
    assert "error" in output


def test_dry_run_lists_jobs_without_writing(log_path, tmp_path, run_cli):
    study = ["run", log_path, "--models", "pop", "--no-report", "--out", tmp_path / "out"]
    assert run_cli(*study, "--seeds", 3, "--dry-run")[1].count("to do") == 3
    assert not (tmp_path / "out").exists()
    run_cli(*study)
    output = run_cli(*study, "--seeds", 3, "--dry-run")[1]
    assert (output.count("finished"), output.count("to do")) == (1, 2)


def test_run_prints_failure_and_exits_with_error(log_path, get_plugin, tmp_path, run_cli):
    models = f"pop,{get_plugin('Raises')}"
    status, output = run_cli("run", log_path, "--models", models, "--no-report", "--out", tmp_path)
    assert status == 1
    assert "MostPop" in output
    assert "allocation failed" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run simulated --set epochs", "KEY=VALUE"),
        ("run simulated --jobs 0", "greater than 0"),
        ("run simulated --core 0", "core"),
        ("run simulatd", "Did you mean 'simulated'"),
        ("run dmeo", "Did you mean 'demo'"),
        ("run missing.toml", "missing.toml"),
        ("export nowhere --out files", "not a stored split"),
        ("list model", "Did you mean 'models'"),
    ],
)
def test_invalid_arguments_print_one_error_without_writing(
    arguments, message, run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    status, output = run_cli(*arguments.split())
    assert status == 1
    assert message in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("models", "+ips"),
        ("datasets", "coat"),
        ("shifts", "temporal"),
        ("metrics", "gini"),
        ("figures", "severity"),
        ("studies", "demo"),
    ],
)
def test_list_prints_built_in_names(kind, name, run_cli):
    assert name in run_cli("list", kind)[1]


def test_run_labels_single_test_iid_only_when_role_is_given(split, tmp_path, run_cli):
    (tmp_path / "data").mkdir()
    for name, rows in {"train": split.train, "test": split.pool_iid}.items():
        rows.to_csv(tmp_path / f"data/{name}.csv", index=False)
    command = (
        "run",
        tmp_path / "data",
        "--shift",
        "given",
        "--models",
        "pop",
        "--out",
        tmp_path / "o",
    )
    for options, label in [((), "Test"), (("--file", "test.csv:role=test_iid"), "IID")]:
        assert f"{label} (unmatched)" in run_cli(*command, *options)[1]
        table = (tmp_path / "o/report/tables/data-given-iid-scores.md").read_text()
        assert ("IID" in table.replace("IID validation", "")) == (label == "IID")


def test_run_reports_overlap_between_input_files(split, tmp_path, run_cli):
    (tmp_path / "data").mkdir()
    split.train.to_csv(tmp_path / "data/train.csv", index=False)
    pd.concat([split.pool_iid, split.train[:7]]).to_csv(tmp_path / "data/test.csv", index=False)
    _, output = run_cli(
        "run", tmp_path / "data", "--shift", "given", "--models", "pop", "--out", tmp_path / "o"
    )
    assert "repeats merged" not in output
    assert (
        "7 pairs of the predefined test_iid overlap another partition. That is an error"
        in " ".join(output.split())
    )


def test_run_exits_on_sigint_while_scorer_blocks(log_path, get_plugin, tmp_path):
    marker = tmp_path / "started"
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from shiftrec.benchmark.cli import main; main()"
    )
    options = [
        "--models",
        get_plugin("Hangs"),
        "--no-keep-weights",
        "--set",
        f"marker={marker}",
        "--out",
        tmp_path / "out",
    ]
    process = subprocess.Popen([sys.executable, "-c", program, "run", log_path, *options])
    try:
        while not marker.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    finally:
        process.kill()


def test_recommend_prints_lists_unless_weights_were_not_kept(log_path, tmp_path, run_cli):
    command = "run", log_path, "--models", "ease", "--no-report", "--out"
    run_cli(*command, tmp_path / "kept")
    expected = Recommender.load(tmp_path / "kept").recommend(k=3)[:3]
    _, output = run_cli("recommend", tmp_path / "kept", "--user", expected["user"][0], "-k", 3)
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(output), dtype={"user": str, "item": str}), expected, atol=1e-6
    )
    run_cli(*command, tmp_path / "unkept", "--no-keep-weights")
    assert "kept no weights" in run_cli("recommend", tmp_path / "unkept")[1]
    assert run_cli("--version") == (0, f"shiftrec {version('shiftrec')}\n")


def test_run_help_lists_option_for_every_config_field(run_cli):
    output = run_cli("run", "--help")[1]
    names = {
        name
        for c in (Study, ExecutionConfig, *BUILT_IN_CONFIGS.values())
        for name in c.model_fields
    }
    flags = {
        f"--{name.replace('_', '-')}" for name in names - {"datasets", "shifts", "description"}
    }
    assert flags <= set(output.split())
    assert "[default: 0,0.25,0.5,1,2]" in " ".join(output.split())


def test_errors_name_options_in_cli_and_parameters_in_python(log_path, run_cli, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert "directory as --out." in run_cli("run", log_path, "--out", tmp_path)[1]
    with pytest.raises(ShiftrecError, match="directory as `out`"):
        run(log_path, out=tmp_path)


def test_main_limits_openmp_spinning_before_torch_is_imported():
    program = (
        "import atexit, os, sys; from shiftrec.benchmark.cli import main\n"
        "atexit.register(lambda: print('torch' in sys.modules, os.environ['GOMP_SPINCOUNT']))\n"
        "main()"
    )
    excluded = "GOMP_SPINCOUNT", "OMP_WAIT_POLICY"
    environment = {name: value for name, value in os.environ.items() if name not in excluded}
    command = [sys.executable, "-c", program, "--version"]
    assert subprocess.check_output(command, env=environment, text=True).endswith("False 1000\n")


def test_run_retrains_plugin_whose_constant_comes_from_environment(log_path, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import os\nfrom shiftrec.models import Popular\nSIGN = int(os.environ['SIGN'])\n"
        "class Mine(Popular):\n    def plain_scorer(self):\n"
        "        return lambda users, scorer=super().plain_scorer(): SIGN * scorer(users)\n"
    )
    options = "--models", f"{tmp_path}/mine.py:Mine", "--engine", "torch", "--no-report"
    recalls = []
    for sign in ("1", "-1"):
        monkeypatch.setenv("SIGN", sign)
        assert run_in_subprocess("run", log_path, *options, "--out", tmp_path / "out")[0] == 0
        results = pd.read_parquet(tmp_path / "out/results.parquet")
        recalls.append(results.query("metric == 'recall@20'")["value"].mean())
    assert recalls[0] > 3 * recalls[1]
