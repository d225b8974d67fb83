"""Errors that are caused by the user's input.

A message names a Python parameter in backticks, as in `min_rating` or `min_rating=4`. The command
line interface rewrites that form to the corresponding option.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class ShiftrecError(ValueError):
    """Invalid input or an unsupported request. The message states the cause and a fix."""


class DamagedFileError(ShiftrecError):
    """A stored file is missing, truncated or otherwise unreadable."""


class UnknownNameError(ShiftrecError):
    """`name` is not one of the `choices`. The message suggests the closest choice."""

    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        super().__init__(kind, name, sorted(choices))

    def __str__(self) -> str:
        kind, name, choices = self.args
        closest = get_close_matches(name.lower(), choices, n=1)
        hint = f" Did you mean {closest[0]!r}?" if closest else ""
        return f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}."
