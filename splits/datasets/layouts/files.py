"""The files of one dataset, with their explicit roles and formats and a record of their use."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ....common.errors import ShiftrecError
from ...dataset import ReadNote
from ...readers.file_format import FileFormat
from ...readers.file_names import NON_DATA_NAME, PARTITION_ROLES, match_file_name
from ..options import PATH_ROLES, FileOptions, ReadOptions

INTERACTION_ROLES = ("log", "unbiased", *PARTITION_ROLES)
Content = TypeVar("Content")


class DatasetFiles:
    """Finds and reads the files of a dataset, and records which were read.

    Args:
        directory: The directory that is searched for files without an explicit role, if any.
        interaction_path: The interaction file, if the dataset is a single file.
        default_roles: A catalog entry's roles, each of which applies unless `options` assigns it.
    """

    def __init__(
        self,
        directory: Path | None,
        options: ReadOptions | None = None,
        interaction_path: Path | None = None,
        default_roles: Mapping[Path, str] | None = None,
    ) -> None:
        options = options or ReadOptions()
        self.directory, self.options = directory, options
        self.used_roles: dict[Path, str] = {}
        """The role in which each file has been read."""
        self.explicit_roles: dict[Path, str] = {
            path.absolute(): role for role in PATH_ROLES if (path := getattr(options, role))
        }
        """The role that the user or the catalog assigns to each absolute path."""
        self._file_options: dict[Path, FileOptions] = {}
        known_paths = [*self.explicit_roles]
        if interaction_path:
            known_paths.append(interaction_path.absolute())
        base_directory = directory or (interaction_path and interaction_path.parent)
        for name, file_options in options.files.items():
            path = _resolve_file_name(name, base_directory, known_paths)
            self._file_options[path] = file_options
            if file_options.role:
                self.explicit_roles[path] = file_options.role
        if interaction_path:
            role = "train" if self.list_explicit_partition_roles() else "log"
            self.explicit_roles.setdefault(interaction_path.absolute(), role)
        self._user_assigned_paths = set(self.explicit_roles)
        for path, role in (default_roles or {}).items():
            if path.exists() and role not in self.explicit_roles.values():
                self.explicit_roles.setdefault(path.absolute(), role)

    def list_explicit_files(self, role: str) -> list[Path]:
        """Return the files whose explicit role is `role`."""
        return [path for path, file_role in self.explicit_roles.items() if file_role == role]

    def list_explicit_partition_roles(self) -> list[str]:
        """Return the explicit roles that are partitions of a predefined split."""
        return [role for role in self.explicit_roles.values() if role in PARTITION_ROLES]

    def find_files(self, pattern: str = "*") -> list[Path]:
        """Return the directory's data files that match a glob pattern and have no explicit role."""
        paths = sorted(self.directory.absolute().glob(pattern)) if self.directory else []
        return [path for path in paths if _is_data_file(path) and path not in self.explicit_roles]

    def find_file(self, pattern: str) -> Path | None:
        """Return the first result of `find_files`, if any."""
        return next(iter(self.find_files(pattern)), None)

    def require_file(self, pattern: str) -> Path:
        """Return the first result of `find_files`, or raise a `ShiftrecError`."""
        if not (path := self.find_file(pattern)):
            raise ShiftrecError(f"{self.directory} has no file that matches {pattern}. Add it.")
        return path

    def read_file(
        self, path: Path, role: str, reader: Callable[[Path, FileFormat], Content], **defaults: Any
    ) -> Content:
        """Return `reader(path, file_format)`, and record the file as used in `role`.

        Args:
            defaults: Format fields that the file's options and the dataset's options override.
                Only the file's own options override a default `encoding`.
        """
        inherited_keys = FileFormat.model_fields if role in INTERACTION_ROLES else {"encoding"}
        inherited = self.options.model_dump(include=set(inherited_keys), exclude_defaults=True)
        if "encoding" in defaults:
            inherited.pop("encoding", None)
        file_options = self._file_options.get(path, FileOptions())
        overrides = file_options.model_dump(exclude={"role"}, exclude_unset=True)
        if "columns" in overrides:
            inherited = {
                key: value for key, value in inherited.items() if not key.endswith("_column")
            }
        self.used_roles[path] = role
        try:
            return reader(path, FileFormat(**defaults | inherited | overrides))
        except ShiftrecError as error:
            # If the message names a format parameter, explain how to set it for a single file.
            keys = [key for key in FileFormat.model_fields if re.search(f"`{key}[`=]", str(error))]
            if role == "log" or not keys:
                raise
            parameter = format_files_parameter(path.name, keys[0], "VALUE")
            raise ShiftrecError(f"{error} For this file only, pass {parameter}.") from error

    def build_usage_notes(self, is_catalog_dataset: bool) -> Iterator[ReadNote]:
        """Yield a note on the files that were found implicitly, and one on the unused files.

        Raises:
            ShiftrecError: If `options.files` has an entry for a file that was not read.
        """
        for path in self._file_options.keys() - self.used_roles.keys():
            if self.explicit_roles.get(path) != "unused":
                raise ShiftrecError(
                    f"`files` has an entry for {path}, which is not read. Remove the entry, or "
                    f"set its role, as in {format_files_parameter(path.name, 'role', 'test_ood')}."
                )
        descriptions = [
            f"{self._format_path(path)} as {role}"
            for path, role in self.used_roles.items()
            if path not in self._user_assigned_paths
        ]
        if descriptions:
            yield ReadNote("files found", "note", f"Read {', '.join(descriptions)}.")
        if unused_paths := self._list_unused_paths():
            matches = filter(None, (match_file_name(path.name) for path in unused_paths))
            is_warning = not is_catalog_dataset and any(match.is_partition for match in matches)
            names = ", ".join(
                self._format_path(path) + "/" * path.is_dir() for path in unused_paths
            )
            detail = f"Not used: {names}."
            if not is_catalog_dataset:
                detail += f" To use one, pass {format_files_parameter('NAME', 'role', 'ROLE')}."
            yield ReadNote("unused files", "warning" if is_warning else "note", detail)

    def _list_unused_paths(self) -> list[Path]:
        """Return the unused files, and the subdirectories in which no file was used."""
        if self.directory is None:
            return []
        used_directories = {self.directory.absolute(), *(path.parent for path in self.used_roles)}
        nested_paths = {
            path if path.parent in used_directories else path.parent
            for path in self.find_files("*/*")
        }
        return sorted(
            path
            for path in (*self.find_files(), *nested_paths)
            if path not in self.used_roles and not self._format_path(path).startswith((".", "__"))
        )

    def _format_path(self, path: Path) -> str:
        """Return `path` relative to the directory, or its base name if it is outside."""
        if self.directory and path.is_relative_to(self.directory.absolute()):
            return path.relative_to(self.directory.absolute()).as_posix()
        return path.name


def format_files_parameter(file_name: str, key: str, value: str) -> str:
    """Return the `files` argument that sets one option of one file, as a message shows it."""
    argument = {file_name: {key: value}}
    return f"`files={argument}`"


def _is_data_file(path: Path) -> bool:
    return path.is_file() and not re.fullmatch(NON_DATA_NAME, path.name, re.IGNORECASE)


def _resolve_file_name(name: str, directory: Path | None, known_paths: list[Path]) -> Path:
    """Resolve a key of `files`: among `known_paths`, then in `directory`, then as a path."""
    path = Path(name).expanduser()
    candidates = [
        *(known_path for known_path in known_paths if known_path.name == name),
        *([directory / path] if directory else []),
        path,
    ]
    if not (match := next(filter(Path.is_file, candidates), None)):
        raise ShiftrecError(
            f"`files` has an entry for {name}, which does not exist. Check the path."
        )
    for known_path in (*known_paths, *(directory.absolute().glob("*") if directory else ())):
        if known_path.resolve() == match.resolve():
            return known_path
    return match.absolute()
