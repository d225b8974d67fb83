"""Atomic writes, versioned JSON files and Parquet files."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from pydantic_core import to_jsonable_python

from .errors import DamagedFileError, ShiftrecError

FORMAT = 1
PARTIAL_PREFIX = ".partial-"


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `target` if the block raises no exception.

    A file replaces an existing file. A directory never replaces a non-empty directory.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = Path(mkdtemp(prefix=PARTIAL_PREFIX, dir=target.parent))
    try:
        yield temporary_directory / target.name
        (temporary_directory / target.name).replace(target)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


@contextmanager
def report_read_errors(path: Path) -> Iterator[None]:
    """Convert an error from reading or parsing the stored file `path` to a `DamagedFileError`."""
    try:
        yield
    except ShiftrecError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise DamagedFileError(
            f"Cannot read {path}: {error}. Restore the file, or repeat the command that wrote it."
        ) from error


def convert_to_builtin(value: Any) -> Any:
    """Return a NumPy or torch scalar or array as Python values, and any other value unchanged."""
    return value.tolist() if hasattr(value, "tolist") else value


def encode_json(content: Mapping[str, Any]) -> bytes:
    """Return `content` as a JSON document with the current format version."""
    text = json.dumps(
        {"format": FORMAT, **content},
        indent=2,
        allow_nan=False,
        default=lambda value: to_jsonable_python(convert_to_builtin(value), fallback=repr),
    )
    return f"{text}\n".encode()


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write `encode_json(content)` to `path` atomically."""
    encoded = encode_json(content)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encoded)


def read_json(path: Path) -> dict[str, Any]:
    """Return the content of a file that `write_json` wrote, after checking its format version."""
    with report_read_errors(path):
        content = json.loads(path.read_bytes())
    version = content.pop("format", None) if isinstance(content, dict) else None
    if version != FORMAT:
        raise ShiftrecError(
            f"{path} has format {version!r}, and this shiftrec reads format {FORMAT}. "
            "Upgrade shiftrec if a newer release wrote it."
        )
    return content


def is_occupied(path: Path) -> bool:
    """Return whether `path` is a file or a non-empty directory."""
    return path.exists() and (path.is_file() or any(path.iterdir()))
