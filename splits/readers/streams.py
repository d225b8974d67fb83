"""Text streams over plain and compressed files, with limits on decompression and memory."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from ...common.errors import ShiftrecError
from ...common.memory import get_available_memory

MAX_COMPRESSION_RATIO = 100
MAX_UNCHECKED_BYTES = 32 * 2**20
"""Decompressed content up to this size may have any compression ratio."""
MEMORY_HINT = "Increase the memory limit, or use fewer rows."


def check_compression_ratio(file_name: str, compressed_size: int, decompressed_size: int) -> None:
    """Raise a `ShiftrecError` if the two sizes, in bytes, exceed the maximum compression ratio."""
    if decompressed_size > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise ShiftrecError(
            f"{file_name} decompresses to more than {MAX_COMPRESSION_RATIO} times its compressed "
            "size, which is the limit. If you trust the file, decompress it and pass the result."
        )


def check_memory(path: Path, required_size: int) -> None:
    """Raise a `ShiftrecError` unless `required_size` more bytes are available to read `path`."""
    if required_size > (available_size := get_available_memory()):
        raise ShiftrecError(
            f"{path} does not fit in memory: it requires at least {required_size / 1e9:.1f} GB "
            f"more, and {available_size / 1e9:.1f} GB is available. {MEMORY_HINT}"
        )


def _open_single_zip_member(file: IO[bytes]) -> IO[bytes]:
    with ZipFile(file) as archive:
        names = [
            name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
        ]
        if len(names) != 1:
            raise ShiftrecError(
                f"{file.name} contains {len(names)} files; expected 1. Extract the archive and "
                "pass the directory."
            )
        member = archive.getinfo(names[0])
        check_compression_ratio(file.name, member.compress_size, member.file_size)
        return archive.open(member)


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.input_stream(file, compression="zstd"),
    ".zip": _open_single_zip_member,
}


class _RatioLimitedStream(io.RawIOBase):
    """A decompressed stream that checks its size against the bytes consumed from `file`."""

    def __init__(self, file: IO[bytes], stream: IO[bytes]) -> None:
        self.file, self.stream, self.decompressed_size = file, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self.stream.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self.decompressed_size += len(chunk)
        check_compression_ratio(self.file.name, self.file.tell(), self.decompressed_size)
        return len(chunk)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Yield a text stream over `path`, which is decompressed according to its extension.

    Raises:
        ShiftrecError: If the file cannot be opened, decompressed or decoded.
    """
    try:
        with path.open("rb") as file:
            binary: IO[bytes] = file
            if decompress := DECOMPRESSORS.get(path.suffix.lower()):
                binary = io.BufferedReader(_RatioLimitedStream(file, decompress(file)), 2**20)
            with io.TextIOWrapper(binary, "utf-8-sig" if encoding == "utf-8" else encoding) as text:
                yield text
    except UnicodeError as error:
        raise ShiftrecError(
            f"Cannot decode {path} as {encoding} text. Save it as UTF-8 CSV, or set `encoding`."
        ) from error
    except (OSError, EOFError, BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise ShiftrecError(f"Cannot read {path}: {error}. Check the path and the file.") from error
