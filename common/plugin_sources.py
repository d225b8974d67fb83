"""The source files that a plug-in depends on, with the hashes of the versions that are loaded."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .source_code import has_source_changed, hash_source
from .tracebacks import is_library_file


class SourceFile(NamedTuple):
    """A module's file, with the hash of the version that is loaded."""

    module_name: str
    path: str
    hash: str


_first_traced: dict[str, tuple[ModuleSpec | None, str]] = {}
"""By path: a loaded module's spec, which a reload replaces, and its hash when first traced."""


def trace_sources(module: ModuleType, code: bytes) -> tuple[SourceFile, ...]:
    """Return the source of `module`, then those of the local modules that it imports, recursively.

    A module is local unless it is installed. The package of `module` is always local.
    """
    package = (module.__package__ or "").partition(".")[0]
    root = Path(str(module.__file__)).absolute()
    sources = {root: _describe_source(module.__name__, root, code)}
    pending = [(code, module.__package__, vars(module))]
    while pending:
        code, parent, namespace = pending.pop()
        loaded = [value for value in namespace.values() if isinstance(value, ModuleType)]
        specs = [*_find_imported_specs(code, parent, package), *(m.__spec__ for m in loaded)]
        for spec in specs:
            if spec and spec.origin and spec.origin.endswith(".py") and _is_local(spec, package):
                path = Path(spec.origin).absolute()
                if path not in sources and path.is_file():
                    code = path.read_bytes()
                    sources[path] = _describe_source(spec.name, path, code)
                    namespace = getattr(sys.modules.get(spec.name), "__dict__", {})
                    pending.append((code, spec.parent, namespace))
    return tuple(sources.values())


def unload_if_changed(sources: Iterable[SourceFile]) -> bool:
    """If any of the files has changed, make the next import of each module execute it again."""
    sources = list(sources)
    hashes = {source.path: source.hash for source in sources}
    changed = [path for path, digest in hashes.items() if has_source_changed(path, digest)]
    for path in changed:
        # Cached bytecode misses an edit that keeps the file's size within one second.
        with suppress(OSError):
            Path(cache_from_source(path)).unlink()
    if changed:
        for source in sources:
            sys.modules.pop(source.module_name, None)
        invalidate_caches()
    return bool(changed)


def _describe_source(module_name: str, path: Path, code: bytes) -> SourceFile:
    digest = hash_source(code)
    if module := sys.modules.get(module_name):
        spec, earlier = _first_traced.get(str(path), (None, None))
        if earlier and spec is module.__spec__ and (spec or module_name == "__main__"):
            digest = earlier
        _first_traced[str(path)] = module.__spec__, digest
    return SourceFile(module_name, str(path), digest)


def _is_local(spec: ModuleSpec, package: str) -> bool:
    location = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    if spec.name.partition(".")[0] in ("shiftrec", *sys.stdlib_module_names):
        return False
    return spec.name.partition(".")[0] == package or not is_library_file(Path(location))


def _find_imported_specs(code: bytes, parent: str | None, package: str) -> Iterator[ModuleSpec]:
    """Yield the local modules that `code` names in import statements, without importing any."""
    for name in list_imported_names(code, parent):
        segments, locations = name.split("."), None
        for prefix in (".".join(segments[: length + 1]) for length in range(len(segments))):
            if prefix in sys.modules:
                spec = getattr(sys.modules[prefix], "__spec__", None)
            else:
                spec = PathFinder.find_spec(prefix, locations) if locations else find_spec(prefix)
            if spec is None or not _is_local(spec, package):
                break
            yield spec
            if not (locations := list(spec.submodule_search_locations or ())):
                break


def list_imported_names(code: bytes, parent: str | None) -> Iterator[str]:
    """Yield the absolute dotted name of each import in `code`, whose package is `parent`."""
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), parent)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
