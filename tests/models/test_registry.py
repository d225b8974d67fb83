import ast
from pathlib import Path

import pytest

import shiftrec.models
from shiftrec.models.registry import COMPONENTS, MODELS, split_references

BUILT_IN_CLASSES = [
    registry.resolve_class(name).cls for registry in (MODELS, COMPONENTS) for name in registry
]


@pytest.mark.parametrize("cls", BUILT_IN_CLASSES)
def test_built_in_class_is_exported(cls):
    assert getattr(shiftrec.models, cls.__name__) is cls


@pytest.mark.parametrize("cls", BUILT_IN_CLASSES)
def test_citations_list_every_author(cls):
    assert all("others" not in citation.authors for citation in cls.citations)


@pytest.mark.parametrize("package", ["methods", "components"])
def test_init_modules_contain_only_docstring(package):
    """A run's cache key includes only the modules that its classes import explicitly."""
    paths = (Path(shiftrec.models.__file__).parent / package).rglob("__init__.py")
    statement_types = {type(node) for path in paths for node in ast.parse(path.read_text()).body}
    assert statement_types == {ast.Expr}


def test_split_references_keeps_plus_signs_in_existing_path(tmp_path):
    (tmp_path / "c++").mkdir()
    (tmp_path / "c++/loss.py").touch()
    expected = ["mf", "c++/loss.py:Loss", "logpop"]
    assert split_references("mf + c++/loss.py:Loss+logpop", tmp_path) == expected
