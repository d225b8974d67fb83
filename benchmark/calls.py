"""Code that `run` and `evaluate` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


@contextmanager
def open_output_directory(path: str | Path | None) -> Iterator[Path]:
    """Yield `path`, or a temporary directory if `path` is None."""
    if path is None:
        with TemporaryDirectory() as directory:
            yield Path(directory)
    else:
        yield Path(path).expanduser()


def format_call(function: str, *arguments: Any, **options: Any) -> str:
    """Return the call as a report shows it. An object in memory appears as its type."""
    keywords = (f"{key}={_format_value(value)}" for key, value in options.items())
    return (
        f"shiftrec.benchmark.{function}({', '.join([*map(_format_value, arguments), *keywords])})"
    )


def _format_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_format_value(item)}' for key, item in value.items())}}}"
    if isinstance(value, str | int | float | Path | None):
        return repr(str(value) if isinstance(value, Path) else value)
    return value.__name__ if isinstance(value, type) else f"<{type(value).__name__}>"
