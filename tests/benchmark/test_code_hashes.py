"""Which edits of shiftrec's source change which cache keys."""

import shutil

import pytest

from shiftrec.benchmark import code_hashes
from shiftrec.benchmark.overrides import resolve_study
from shiftrec.benchmark.planner import create_plan
from shiftrec.common.source_code import PACKAGE_ROOT, RUN_PACKAGES, hash_source
from shiftrec.models.registry import MODELS

LABELS = {"pop", "lightgcn", "sgl", "lightgcn+logpop", "mf+ips"}
METHODS = "models/methods"


@pytest.fixture
def compute_keys(split, tmp_path, monkeypatch):
    """Return each job's training key and run key, for a copy of the source in `tmp_path`."""
    for name in RUN_PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE_ROOT / name, tmp_path / name, ignore=ignore)
    monkeypatch.setattr(code_hashes, "PACKAGE_ROOT", tmp_path)
    monkeypatch.setattr(code_hashes, "hash_source", hash_cached_source)

    def compute_job_keys():
        clear_caches()
        jobs = create_plan(resolve_study(split, {"models": sorted(LABELS)})).jobs
        return {job.label: (job.training_name, job.name) for job in jobs}

    yield compute_job_keys
    clear_caches()


_hashes = {}


def hash_cached_source(code):
    return _hashes.get(code) or _hashes.setdefault(code, hash_source(code))


def clear_caches():
    for function in vars(code_hashes).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.mark.parametrize(
    ("path", "retrained", "reevaluated"),
    [
        (f"{METHODS}/graph/new_method.py", set(), set()),
        ("models/registry.py", set(), set()),
        (f"{METHODS}/graph/sgl.py", {"sgl"}, {"sgl"}),
        (f"{METHODS}/graph/lightgcn.py", *[{"lightgcn", "sgl", "lightgcn+logpop"}] * 2),
        ("models/components/ips.py", {"mf+ips"}, {"mf+ips"}),
        ("models/components/logpop.py", set(), {"lightgcn+logpop"}),
        ("metrics/beyond_accuracy.py", set(), LABELS),
        ("benchmark/evaluation/evaluator.py", set(), LABELS),
        ("metrics/accuracy.py", LABELS, LABELS),
        ("models/components/base.py", LABELS, LABELS),
        ("models/training/trainer.py", LABELS, LABELS),
        ("splits/split.py", LABELS, LABELS),
        ("splits/new_module.py", LABELS, LABELS),
    ],
)
def test_edit_invalidates_only_dependent_keys(compute_keys, tmp_path, path, retrained, reevaluated):
    before = compute_keys()
    assert (tmp_path / path).exists() or "new_" in path
    with (tmp_path / path).open("a") as file:
        file.write("EDITED = True\n")
    after = compute_keys()
    assert {label for label in LABELS if before[label][0] != after[label][0]} == retrained
    assert {label for label in LABELS if before[label][1] != after[label][1]} == reevaluated


def test_comments_and_docstrings_invalidate_no_key(compute_keys, tmp_path):
    before = compute_keys()
    for path in ("models/training/trainer.py", f"{METHODS}/graph/sgl.py", "metrics/accuracy.py"):
        with (tmp_path / path).open("a") as file:
            file.write('# A comment.\n"""A docstring."""\n')
    assert compute_keys() == before


@pytest.mark.parametrize(
    "body",
    [
        "from shiftrec.models import EASE",
        "import shiftrec.models as models\ndef build(): return models.EASE",
        "def build(): from shiftrec.models.methods.baselines import ease",
        "from shiftrec.models import Recommender\ndef build(): return Recommender('ease+logpop')",
    ],
)
def test_plugin_depends_on_built_in_method_that_it_mentions(body, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(f"{body}\nfrom shiftrec.models import Model\nclass Mine(Model): pass\n")
    modules = code_hashes.hash_used_modules(MODELS.resolve_class(f"{path}:Mine"))
    assert "shiftrec.models.methods.baselines.ease" in modules
    assert not any("graph" in name for name in modules)
