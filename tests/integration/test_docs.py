"""Runs each page's examples in order, on simulated data and with few epochs, and checks results."""

import json
import re
import shlex
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from shiftrec.benchmark import input_hash
from shiftrec.benchmark.study_files import list_bundled_studies
from shiftrec.models import ModelSpec
from shiftrec.splits.datasets import loader

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
UNINSTALLED_MODULES = ("dask_jobqueue", "recbole.config")
DRY_RUN_ARGUMENTS = {"--jobs", "--scheduler", *list_bundled_studies()} - {"demo"}


@pytest.fixture
def example_directory(dataset, tmp_path, monkeypatch):
    """A working directory with the files that the examples read. Named datasets are simulated."""
    log = dataset.log.assign(time=dataset.log["time"] - 7.5 * 365 * 86400, rating=5)
    given = {"train": dataset.log[dataset.log.index % 5 > 0], "test_iid": dataset.log[::5]}
    named = replace(dataset, log=log.drop(columns="rating"), given=given)
    monkeypatch.setattr(
        loader, "_read_named", lambda name, options: (replace(named, name=name), options)
    )
    monkeypatch.setattr(input_hash, "list_input_files", lambda *_: [])
    build_model = ModelSpec.build_model

    def build_short_model(spec, *arguments, **options):
        settings = dict.fromkeys({"epochs"} & spec.setting_keys, 2)
        return build_model(spec.apply_settings(settings), *arguments, **options)

    monkeypatch.setattr(ModelSpec, "build_model", build_short_model)
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("examples").symlink_to(ROOT / "examples")
    for name in ("my-log.csv", "ratings.csv", "logs/shop.csv"):
        log.to_csv(name, index=False)
    dataset.side.social[["user", "friend"]].to_csv("friends.tsv", sep="\t", index=False)
    dataset.unbiased[["user", "item"]].assign(score=1).to_csv("lists.csv", index=False)
    return tmp_path


def assert_results_match_lists(directory):
    """Recompute each run's Recall@20 on the IID pool from its stored lists, with pandas alone."""
    results = pd.read_parquet(directory / "results.parquet")
    index = json.loads((directory / "study.json").read_text())
    assert sorted(set(results["run"])) == index["runs"] != []
    recalls = results.query("metric == 'recall@20' and test == 'iid' and not matched")
    for name in index["runs"]:
        record = json.loads((directory / "runs" / name / "run.json").read_text())
        lists = pd.read_parquet(directory / "runs" / name / "ranked.parquet").query("rank <= 20")
        pool = pd.read_parquet(directory / "splits" / record["split"] / "pool_iid.parquet")
        hits = pool[["user", "item"]].astype(str).merge(lists, how="left")
        expected = hits["rank"].notna().groupby(hits["user"]).mean().mean()
        stored = recalls[(recalls["run"] == name) & (recalls["selection"] == record["selection"])]
        assert stored["value"].item() == pytest.approx(expected), name


def assert_output_names_request(arguments, output):
    """Check that a `run` command stores or skips each requested model."""
    if arguments[0] == "run" and "--models" in arguments and "--dry-run" not in arguments:
        directory = Path(re.search(r"^Results: (.*)/results.parquet", output, re.MULTILINE)[1])
        requested = arguments[arguments.index("--models") + 1].lower()
        labels = set(re.sub(r"[\w/]+\.py:", "", requested).split(","))
        skipped = json.loads((directory / "study.json").read_text())["skipped"]
        stored = set(pd.read_parquet(directory / "results.parquet")["model"].str.lower())
        assert labels <= stored | {entry["model"] for entry in skipped}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.name
)
def test_page_examples_produce_consistent_results(page, example_directory, run_cli):
    blocks, namespace = CODE_BLOCK.findall(page.read_text()), {}
    for file, _, code in blocks:
        if file:
            Path(file).write_text(code)
    for file, language, code in blocks:
        if language == "python" and not file and not any(m in code for m in UNINSTALLED_MODULES):
            exec(code, namespace)
            if "test_contract" in code:
                namespace["test_contract"](namespace["CHECKS"][1])
        for line in re.findall(r"^shiftrec .*", code, re.MULTILINE):
            arguments = shlex.split(line, comments=True)[1:]
            if arguments[0] == "run" and DRY_RUN_ARGUMENTS.intersection(arguments):
                arguments.append("--dry-run")
            status, output = run_cli(*arguments)
            assert not status, f"{line}\n{output}"
            assert_output_names_request(arguments, output)
    for path in example_directory.rglob("study.json"):
        assert_results_match_lists(path.parent)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_have_existing_targets(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_is_short_and_imports_only_public_names(path):
    source = path.read_text()
    assert len(source.splitlines()) < 40
    modules = set(re.findall(r"^(?:from|import) (shiftrec\S*)", source, re.MULTILINE))
    packages = ("metrics", "models", "reports", "reports.figures", "splits")
    assert set() < modules <= {f"shiftrec.{name}" for name in packages}


def test_citation_and_changelog_have_current_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
