"""Retrieval of a named dataset's files: from $SHIFTREC_DATA, from the cache, or by download."""

import logging
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import BadZipFile, ZipFile

import pooch

from ...common.errors import ShiftrecError
from ...common.io import PARTIAL_PREFIX
from ..dataset import ReadNote
from ..readers.streams import check_compression_ratio
from .catalog import DATASETS, RemoteFile

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
RETRY_COUNT = 3
USER_AGENT = "shiftrec (dataset download for recommender research)"
RETRIEVAL_ERRORS = (OSError, ValueError, EOFError, BadZipFile, tarfile.TarError, zlib.error)


def find_dataset(name: str) -> Path | None:
    """Return the local directory that contains all files of the dataset `name`, if there is one.

    Raises:
        ShiftrecError: If the dataset's directory under $SHIFTREC_DATA is incomplete.
    """
    entry = DATASETS[name]
    required_names = [file_name for file in entry.files for file_name in file.data_file_names]
    data_directory, cache_directory = _get_directories(name)
    for directory in (data_directory, cache_directory):
        for file_names in filter(None, (entry.manual_files, required_names)):
            if containing_directory := _find_containing_directory(directory, file_names):
                return containing_directory
        has_archive = any((directory / file.name).is_file() for file in entry.files if file.members)
        if directory != cache_directory and not has_archive and any(directory.glob("*")):
            missing_names = ", ".join(
                file_name
                for file_name in required_names or entry.manual_files
                if not any(directory.rglob(file_name))
            )
            raise ShiftrecError(
                f"{directory} is missing {missing_names}. Download that from {entry.source}."
            )
    return None


@contextmanager
def open_dataset(name: str) -> Iterator[tuple[Path, list[ReadNote]]]:
    """Yield the directory of the dataset `name`, and a note for each tolerated checksum mismatch.

    A download is cached only if its checksum matches and the `with` block, which parses it,
    succeeds. The checksums of files that the user supplies are not verified.

    Raises:
        ShiftrecError: If a download fails, or the dataset requires a manual download.
    """
    if directory := find_dataset(name):
        yield directory, []
        return
    entry, (data_directory, cache_directory) = DATASETS[name], _get_directories(name)
    if not entry.files:
        raise ShiftrecError(
            f"{name} requires a manual download. Download {' and '.join(entry.manual_files)} from "
            f"{entry.source} into {data_directory}."
        )
    cache_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=cache_directory.parent) as temporary_name:
        staging_directory, notes = Path(temporary_name), []
        cacheable_names: list[str] = []
        for file in entry.files:
            try:
                is_cacheable = _stage_file(
                    file, staging_directory, [data_directory, cache_directory]
                )
            except RETRIEVAL_ERRORS as error:
                raise ShiftrecError(
                    f"Cannot retrieve {file.name} for {name}: {error}. Retry, or download "
                    f"{file.url} manually into {cache_directory}."
                ) from error
            if is_cacheable:
                cacheable_names += file.data_file_names
            else:
                detail = (
                    f"{file.name} does not match its checksum, so results may differ. It was not "
                    "cached: to keep it, download it manually into the dataset's directory."
                )
                notes.append(ReadNote("checksum", "warning", detail))
        try:
            yield staging_directory, notes
        except ShiftrecError as error:
            raise ShiftrecError(f"{error} The download of {name} was not cached.") from error
        cache_directory.mkdir(exist_ok=True)
        for file_name in cacheable_names:
            (staging_directory / file_name).replace(cache_directory / file_name)


def _get_directories(name: str) -> tuple[Path, Path]:
    """Return the dataset's directory under $SHIFTREC_DATA (or else the cache), and in the cache."""
    cache_root = os.environ.get("SHIFTREC_CACHE") or pooch.os_cache("shiftrec")
    data_root = os.environ.get("SHIFTREC_DATA") or cache_root
    return Path(data_root).expanduser() / name, Path(cache_root).expanduser() / name


def _find_containing_directory(root: Path, file_names: Sequence[str]) -> Path | None:
    """Return the first directory at or below `root` whose tree contains all `file_names`."""
    for directory in sorted(path.parent for path in _list_complete_files(root, file_names[0])):
        if all(_list_complete_files(directory, file_name) for file_name in file_names):
            return directory
    return None


def _list_complete_files(root: Path, file_name: str) -> list[Path]:
    """Return the files named `file_name` below `root`, except those of unfinished downloads."""
    return [
        path for path in root.rglob(file_name) if not path.parent.name.startswith(PARTIAL_PREFIX)
    ]


def _stage_file(file: RemoteFile, staging_directory: Path, local_directories: list[Path]) -> bool:
    """Copy or download `file`, or its members, into `staging_directory`.

    Returns:
        False if the file was downloaded and does not match a non-strict checksum.
    """
    staged_path = staging_directory / file.name
    candidates = (directory / file.name for directory in local_directories)
    local_path = next(filter(Path.is_file, candidates), None)
    is_cacheable = local_path is not None or _download_file(file, staging_directory)
    if file.members:
        _extract_members(local_path or staged_path, file.members, staging_directory)
        staged_path.unlink(missing_ok=True)
    elif local_path:
        shutil.copyfile(local_path, staged_path)
    return is_cacheable


def _download_file(file: RemoteFile, output_directory: Path) -> bool:
    """Download `file` and return whether its checksum matches. A strict mismatch is an error."""
    logger.warning("Downloading %s", file.url)
    # Unlike pooch.retrieve, a Pooch retries a failed download.
    registry = {file.name: file.checksum if file.strict_checksum else None}
    fetcher = pooch.Pooch(output_directory, "", registry, {file.name: file.url}, RETRY_COUNT)
    downloader = pooch.HTTPDownloader(
        progressbar=True,
        chunk_size=1 << 16,
        timeout=TIMEOUT_SECONDS,
        headers={"User-Agent": USER_AGENT},
    )
    path = fetcher.fetch(file.name, downloader=downloader)
    algorithm, expected_digest = file.checksum.split(":")
    return file.strict_checksum or pooch.file_hash(path, algorithm) == expected_digest


def _extract_members(archive_path: Path, base_names: Sequence[str], output_directory: Path) -> None:
    """Extract the members that have `base_names`. No path in the archive is used for writing."""
    missing_names = set(base_names)
    for path, size, stream in _iterate_members(archive_path):
        if path.name in missing_names and "__MACOSX" not in path.parts:
            check_compression_ratio(archive_path.name, archive_path.stat().st_size, size)
            with (output_directory / path.name).open("wb") as output_file:
                shutil.copyfileobj(stream, output_file)
            missing_names.remove(path.name)
    if missing_names:
        raise OSError(f"the archive is missing {', '.join(sorted(missing_names))}")


def _iterate_members(archive_path: Path) -> Iterator[tuple[PurePosixPath, int, IO[bytes]]]:
    """Yield the path, the size in bytes and the content of each member of a zip or tar archive."""
    if archive_path.suffix == ".zip":
        with ZipFile(archive_path) as zip_file:
            for info in zip_file.infolist():
                with zip_file.open(info) as stream:
                    yield PurePosixPath(info.filename), info.file_size, stream
    else:
        with tarfile.open(archive_path) as tar_file:
            for member in tar_file:
                if member.isfile() and (content := tar_file.extractfile(member)):
                    yield PurePosixPath(member.name), member.size, content
