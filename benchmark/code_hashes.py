"""Hashes of shiftrec's own code, for the cache keys. Comments and docstrings do not count.

Packages are hashed whole, except for the paths listed here. A method's module is hashed only for
the jobs that use it, so that adding or editing a method invalidates no other run.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ..common.plugin_sources import list_imported_names
from ..common.registry import ResolvedClass
from ..common.source_code import PACKAGE_ROOT, RUN_PACKAGES, hash_source, hash_values
from ..models.registry import COMPONENTS, MODELS

METHOD_PATHS = ("models/methods/", "models/components/", "metrics/")
SHARED_FILES = ("models/components/base.py", "metrics/base.py")
"""The files under `METHOD_PATHS` that every training uses."""
UNHASHED_PATHS = (
    # These produce the split, whose fingerprint is in the key.
    *("splits/datasets/", "splits/readers/", "splits/shifts/"),
    # These hold names and text, or schedule jobs.
    *("models/registry.py", "common/citations.py", "benchmark/cli/", "benchmark/executors/"),
)
TRAINING_PATHS = ("common/", "splits/", "models/", "metrics/", "benchmark/pipeline.py")
EVALUATION_PATHS = ("benchmark/", "metrics/")


@cache
def hash_training_code() -> str:
    """Return a hash of the code that every training and checkpoint selection executes."""
    paths = [path for path in _list_files() if not _is_method_file(path)]
    return hash_values([_hash_file(path) for path in paths if path.startswith(TRAINING_PATHS)])


@cache
def hash_shared_code() -> str:
    """Return a hash of the code that every run executes, for training and for evaluation."""
    paths = [path for path in _list_files() if path.startswith(EVALUATION_PATHS)]
    return hash_values(hash_training_code(), list(map(_hash_file, paths)))


def hash_modules(names: Iterable[str]) -> dict[str, str]:
    """Return the current hash of each method module in `names`, or "" if it no longer exists."""
    paths = _get_method_modules()
    return {name: _hash_file(paths[name]) if name in paths else "" for name in sorted(names)}


def hash_used_modules(resolved: ResolvedClass) -> dict[str, str]:
    """Return the hash of each built-in method module that a class uses, directly or not."""
    pending = list(_list_root_modules(resolved))
    used: set[str] = set()
    while pending:
        if (name := pending.pop()) in _get_method_modules() and name not in used:
            used.add(name)
            pending += _list_imports(name)
    return hash_modules(used)


@cache
def _list_files() -> list[str]:
    files = (file for package in RUN_PACKAGES for file in (PACKAGE_ROOT / package).rglob("*.py"))
    paths = (file.relative_to(PACKAGE_ROOT).as_posix() for file in files)
    return sorted(path for path in paths if not path.startswith(UNHASHED_PATHS))


@cache
def _hash_file(path: str) -> str:
    return hash_source((PACKAGE_ROOT / path).read_bytes())


def _is_method_file(path: str) -> bool:
    return path.startswith(METHOD_PATHS) and path not in SHARED_FILES


@cache
def _get_method_modules() -> dict[str, str]:
    """Return the path of each method module, by module name."""
    return {
        f"shiftrec.{path.removesuffix('.py').removesuffix('/__init__').replace('/', '.')}": path
        for path in filter(_is_method_file, _list_files())
    }


@cache
def _list_imports(module_name: str) -> list[str]:
    path = Path(_get_method_modules()[module_name])
    package = ".".join(["shiftrec", *path.parent.parts])
    return list(_list_module_candidates((PACKAGE_ROOT / path).read_bytes(), package))


def _list_module_candidates(code: bytes, package: str | None) -> Iterator[str]:
    for name in list_imported_names(code, package):
        yield from (name, name.rpartition(".")[0])


def _list_root_modules(resolved: ResolvedClass) -> Iterator[str]:
    """Yield the modules of the class's bases, and those that a plug-in's source code mentions."""
    yield from (base.__module__ for base in resolved.cls.__mro__)
    for file in resolved.source_files:
        code = Path(file.path).read_bytes()
        yield from _list_module_candidates(code, None)
        yield from filter(None, map(_get_public_modules().get, _list_identifiers(code)))


def _list_identifiers(code: bytes) -> Iterator[str]:
    """Yield the names and attributes in `code`, and the fields of strings such as "mf+ips"."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                yield name
            case ast.Constant(value=str(text)):
                yield from text.lower().split("+")


@cache
def _get_public_modules() -> dict[str, str]:
    """Return the module of each name that `shiftrec.models` exports or has in a registry."""
    stub = (PACKAGE_ROOT / "models" / "__init__.pyi").read_bytes()
    exports = (name.rpartition(".") for name in list_imported_names(stub, "shiftrec.models"))
    return {name: module for module, _, name in exports} | {
        name: f"{registry.package}.{entry.location.partition(':')[0]}"
        for registry in (MODELS, COMPONENTS)
        for name, entry in registry.items()
    }
