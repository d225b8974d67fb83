"""Error messages that point to the user's own code."""

import sysconfig
import traceback
from pathlib import Path

from .source_code import PACKAGE_ROOT, RUN_PACKAGES

OWN_DIRECTORIES = [PACKAGE_ROOT / name for name in (*RUN_PACKAGES, "reports")]


def is_library_file(path: Path) -> bool:
    """Return whether `path` belongs to shiftrec, the standard library or an installed package."""
    directories = [*OWN_DIRECTORIES, Path(sysconfig.get_path("stdlib"))]
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(is_installed) or any(map(path.is_relative_to, directories))


def describe_error(error: BaseException) -> str:
    """Return the error's type and text, with the innermost frame of user code that raised it."""
    message = f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith("<frozen") and not is_library_file(Path(frame.filename)):
            location = f"{frame.filename}, line {frame.lineno}, in {frame.name}"
            return (
                f"{message} ({location}: {frame.line})" if frame.line else f"{message} ({location})"
            )
    return message
