import os
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from zipfile import ZipFile

import grimp
import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ["benchmark", "common", "metrics", "models", "reports", "splits"]


def run_pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no leftover of an earlier build can hide a missing file."""
    source = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run_pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/*.whl"))


def test_wheel_contains_exactly_the_source_tree(wheel):
    tree = {
        f"shiftrec/{path.relative_to(ROOT).as_posix()}"
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == tree


def test_wheel_runs_study_next_to_users_models_package(wheel, tmp_path):
    run_pip("install", "--no-deps", "--target", tmp_path / "site", wheel)
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "__init__.py").write_text("raise RuntimeError('the wrong models')")
    program = (
        "from shiftrec import benchmark;"
        "print(benchmark.__file__);"
        "print(len(benchmark.run('simulated', models='pop')))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    ).splitlines()
    assert Path(output[0]).is_relative_to(tmp_path)
    assert int(output[-1]) > 0


def test_modules_have_no_import_cycle():
    graph = grimp.build_graph(*(f"shiftrec.{name}" for name in PACKAGES), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # A cycle makes static_order raise an error that lists its modules.
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 200
