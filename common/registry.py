"""The registry that resolves every kind of extension: built in, installed, in a file or a class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import ShiftrecError, UnknownNameError
from .loaded_code import hash_loaded_class
from .plugin_loader import ClassSource, load_class, trace_class_sources
from .plugin_sources import SourceFile
from .source_code import hash_values

Reference = str | type
"""A built-in name, an entry point's name, "file.py:Class" or a class."""


@dataclass(frozen=True)
class RegistryEntry:
    """A built-in class, which is not imported until it is resolved."""

    display: str
    """The name as papers print it."""
    location: str
    """As "module:Class", relative to the registry's package."""
    summary: str


@dataclass(frozen=True)
class ResolvedClass:
    """A class with its name. A worker can unpickle it without a copy of the plug-in's file."""

    name: str
    display: str
    source: type | ClassSource
    code_hash: str = ""
    """A hash of a plug-in's source files and loaded values. It is empty for a built-in class."""
    source_files: tuple[SourceFile, ...] = ()
    """A plug-in's own file, followed by the local modules that it imports."""
    is_registered: bool = True
    """Whether `name` alone resolves to the class."""

    @property
    def cls(self) -> Any:
        if isinstance(self.source, ClassSource):
            return load_class(self.source, self.source_files)[0]
        return self.source


@dataclass(frozen=True, eq=False)
class Registry(Mapping[str, RegistryEntry]):
    """The classes of one kind of extension. As a mapping, it contains the built-in entries."""

    kind: str
    """The singular noun for messages, as in "model"."""
    group: str
    """The entry point group."""
    package: str
    """The package to which `base_location` and the entries' locations are relative."""
    base_location: str
    """The required base class, as "module:Class"."""
    base_hint: str
    """The public names of the classes to subclass, for messages."""
    entries: Mapping[str, RegistryEntry]

    def __getitem__(self, name: str) -> RegistryEntry:
        return self.entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def list_installed(self) -> dict[str, str]:
        """Return the "module:Class" of each installed plug-in by name, without importing it."""
        return {point.name: point.value for point in entry_points(group=self.group)}

    def resolve_class(self, reference: Reference) -> ResolvedClass:
        """Import or load the class that `reference` identifies.

        A class or a file's class is named by its class name in lower case.

        Raises:
            UnknownNameError: `reference` is neither a known name nor a file's class.
            ShiftrecError: The file does not load, or the class has the wrong base class.
        """
        if not isinstance(reference, str):
            built_in_name = self._find_built_in_name(reference)
            return (
                self.resolve_class(built_in_name)
                if built_in_name
                else self._describe_plugin(reference)
            )
        if (name := reference.lower()) in self:
            return ResolvedClass(name, self[name].display, self._import_class(self[name].location))
        if path := get_reference_path(reference):
            if not path.is_file():
                raise ShiftrecError(f"There is no file {path}. Write a plug-in as FILE.py:Class.")
            source = ClassSource(str(path), path.read_bytes(), reference.rpartition(":")[2])
            return self._describe_plugin(source)
        if reference in (installed := entry_points(group=self.group)).names:
            return self._describe_plugin(installed[reference].load(), reference)
        if reference.endswith(".py"):
            raise ShiftrecError(f"Name the class too, as in {reference}:My{self.kind.title()}.")
        raise UnknownNameError(self.kind, reference, [*self, *installed.names])

    def _find_built_in_name(self, cls: type) -> str | None:
        location = f"{getattr(cls, '__module__', '')}:{getattr(cls, '__qualname__', '')}"
        return next((n for n in self if f"{self.package}.{self[n].location}" == location), None)

    def _import_class(self, location: str) -> type:
        module, class_name = location.split(":")
        return getattr(import_module(f".{module}", self.package), class_name)

    def _describe_plugin(self, source: type | ClassSource, name: str = "") -> ResolvedClass:
        if isinstance(source, ClassSource):
            cls, files = load_class(source)
        else:
            cls, files = source, trace_class_sources(source)
        if not (isinstance(cls, type) and issubclass(cls, self._import_class(self.base_location))):
            label = getattr(cls, "__name__", repr(cls))
            raise ShiftrecError(f"{label} is not a {self.kind} class. Subclass {self.base_hint}.")
        # A class from a notebook has no file to hash, so its results are never reused.
        file_hashes = sorted(file.hash for file in files) or [uuid4().hex]
        code_hash = hash_values(file_hashes, hash_loaded_class(cls))
        return ResolvedClass(
            name or cls.__name__.lower(), cls.__name__, source, code_hash, files, bool(name)
        )


def get_reference_path(reference: Reference) -> Path | None:
    """Return the file's path if `reference` has the form "file.py:Class", or else None."""
    path = reference.rpartition(":")[0] if isinstance(reference, str) else ""
    return Path(path).expanduser() if path.endswith(".py") else None
