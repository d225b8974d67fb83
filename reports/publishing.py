"""Writing, moving and removing a report directory, without changing the user's files in it."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..common.errors import DamagedFileError, ShiftrecError
from ..common.io import PARTIAL_PREFIX, read_json, write_atomically, write_json

MANIFEST_FILE = ".shiftrec-report.json"


def list_report_files(directory: Path) -> set[str]:
    """Return the relative paths of the existing files that the manifest in `directory` lists.

    Raises:
        ShiftrecError: The manifest is damaged, or `directory` is not empty and has no manifest.
    """
    manifest_path = directory / MANIFEST_FILE
    if manifest_path.is_file():
        paths = [*directory.glob("*"), *directory.glob("*/*")]
        existing_names = {path.relative_to(directory).as_posix() for path in paths}
        try:
            return existing_names & set(read_json(manifest_path)["files"])
        except DamagedFileError as error:
            raise ShiftrecError(
                f"{manifest_path} is damaged, so the report's files cannot be distinguished from "
                f"other files. Move or remove {directory}, and repeat the command."
            ) from error
    if directory.exists() and not (
        directory.is_dir()
        and all(path.name.startswith(PARTIAL_PREFIX) for path in directory.iterdir())
    ):
        raise ShiftrecError(
            f"{directory} exists and is not a shiftrec report, so it was not changed. "
            "Set `out` to a new or empty directory."
        )
    return set()


def move_report(source: Path, target: Path) -> bool:
    """Move the files that a report wrote, and return whether `source` contained any."""
    if not (source / MANIFEST_FILE).is_file() or not (names := list_report_files(source)):
        return False
    remove_report(target)
    write_json(target / MANIFEST_FILE, {"files": sorted(names)})
    for name in names:
        (target / name).parent.mkdir(exist_ok=True)
        shutil.move(source / name, target / name)
    remove_report(source)
    return True


def remove_report(directory: Path) -> None:
    """Remove the files that a report wrote, and the directories that this leaves empty."""
    if not (directory / MANIFEST_FILE).is_file():
        return
    for name in list_report_files(directory):
        (directory / name).unlink()
    for path in (directory / "tables", directory / "figures"):
        with suppress(OSError):
            path.rmdir()
    # If the user's files remain, the manifest still identifies the directory as a report's.
    write_json(directory / MANIFEST_FILE, {"files": []})
    if list(directory.iterdir()) == [directory / MANIFEST_FILE] and not directory.is_symlink():
        shutil.rmtree(directory)


def publish_report(files: Mapping[str, bytes], directory: Path) -> None:
    """Replace the report in `directory`.

    Args:
        files: The content of the new report, by relative path.

    Raises:
        ShiftrecError: A file of the user would be overwritten, or `directory` is not writable.
    """
    previous_names = list_report_files(directory)
    new_paths = [directory / name for name in sorted(files.keys() - previous_names)]
    if user_file := next(filter(Path.exists, new_paths), None):
        raise ShiftrecError(
            f"{user_file} was not written by shiftrec, and the report would replace it. "
            "Move it, or set `out` to another directory."
        )
    try:
        # Both sets are listed first, so that the next report also removes an interrupted one.
        write_json(directory / MANIFEST_FILE, {"files": sorted(previous_names | files.keys())})
        for name, content in files.items():
            with write_atomically(directory / name) as temporary_path:
                temporary_path.write_bytes(content)
        for name in previous_names - files.keys():
            (directory / name).unlink(missing_ok=True)
        write_json(directory / MANIFEST_FILE, {"files": sorted(files)})
    except OSError as error:
        raise ShiftrecError(
            f"Cannot write the report to {directory}: {error}. Set `out` to another directory."
        ) from error
