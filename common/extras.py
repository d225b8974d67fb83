"""Imports of optional dependencies."""

from importlib import import_module
from types import ModuleType

from .errors import ShiftrecError


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import `module`, or raise an error that says that `feature` requires the extra `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ShiftrecError(
            f"{feature} needs {module}. In shiftrec's source directory, run: "
            f"pip install '.[{extra}]'"
        ) from error
