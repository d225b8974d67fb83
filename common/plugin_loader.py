"""Execution of a plug-in's source file, once per version of the file and of its local imports."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import ShiftrecError, UnknownNameError
from .plugin_sources import SourceFile, trace_sources, unload_if_changed
from .tracebacks import describe_error

SourceFiles = tuple[SourceFile, ...]


@dataclass(frozen=True)
class ClassSource:
    """The name of a class, with the content of the file that defines it."""

    path: str
    code: bytes
    class_name: str


_loaded_files: dict[tuple[str, bytes], tuple[ModuleType, SourceFiles]] = {}


def load_class(source: ClassSource, expected: SourceFiles = ()) -> tuple[Any, SourceFiles]:
    """Return the class and its source files. Execute the file unless that version is loaded.

    Args:
        expected: The required versions of the source files. By default, the current ones.
    """
    key = source.path, source.code
    if key not in _loaded_files or not expected or _find_mismatch(_loaded_files[key][1], expected):
        for other_key, (_, files) in list(_loaded_files.items()):
            if unload_if_changed(files[1:]):
                del _loaded_files[other_key]
    if key not in _loaded_files:
        with _allow_sibling_imports(Path(source.path).absolute().parent):
            module = _execute_file(source)
            files = trace_sources(module, source.code)
        _validate_siblings(files)
        _loaded_files[key] = module, files
    module, files = _loaded_files[key]
    if path := _find_mismatch(files, expected):
        raise ShiftrecError(f"{path} differs from the version that the study was planned with.")
    if not hasattr(module, source.class_name):
        class_names = [name for name, value in vars(module).items() if isinstance(value, type)]
        raise UnknownNameError(f"{Path(source.path).name} class", source.class_name, class_names)
    return getattr(module, source.class_name), files


def trace_class_sources(cls: type) -> SourceFiles:
    """Return the source files of an imported class, or an empty tuple if it has no file."""
    try:
        module = sys.modules[cls.__module__]
        return trace_sources(module, Path(inspect.getfile(module)).read_bytes())
    except (AttributeError, KeyError, OSError, TypeError):
        return ()


def _find_mismatch(loaded: SourceFiles, expected: SourceFiles) -> str | None:
    hashes = {file.module_name: file.hash for file in expected}
    return next((f.path for f in loaded if hashes.get(f.module_name, f.hash) != f.hash), None)


@contextmanager
def _allow_sibling_imports(directory: Path) -> Iterator[None]:
    """Search `directory` for imports within the block, after all of `sys.path`."""
    is_added = str(directory) not in sys.path
    sys.path += [str(directory)] * is_added
    try:
        yield
    finally:
        if is_added:
            sys.path.remove(str(directory))


def _validate_siblings(files: SourceFiles) -> None:
    """Raise `ShiftrecError` if a module from another directory hides one next to the plug-in."""
    for file in files[1:]:
        sibling = Path(files[0].path).with_name(f"{file.module_name}.py")
        if sibling.is_file() and not sibling.samefile(file.path):
            raise ShiftrecError(
                f"{files[0].path} imports {file.module_name!r}, which resolves to {file.path} and "
                f"not to {sibling}. Rename one of the two modules."
            )


def _execute_file(source: ClassSource) -> ModuleType:
    module = ModuleType(f"shiftrec_plugin_{sha256(source.code).hexdigest()[:12]}")
    module.__file__ = source.path
    sys.modules[module.__name__] = module
    try:
        exec(compile(source.code, source.path, "exec"), vars(module))
    except Exception as error:
        raise ShiftrecError(f"{source.path} fails to load: {describe_error(error)}.") from error
    return module
