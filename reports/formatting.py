"""The formatting of numbers and names that tables, figures and sentences share."""

from collections.abc import Sequence
from math import isnan

MINUS = "\N{MINUS SIGN}"
UNDEFINED = "n/a"


def format_number(value: float, format_spec: str) -> str:
    """Return `value` with a typographic minus sign, which is omitted if it rounds to zero."""
    if isnan(value):
        return UNDEFINED
    sign, precision = ("+", format_spec[1:]) if format_spec.startswith("+") else ("", format_spec)
    return f"{value:{sign}z{precision}}".replace("-", MINUS).replace("inf", "∞")


def format_interval(low: float, high: float) -> str:
    """Return an interval of fractions as percentages, as in "[10.0, 12.5]"."""
    if isnan(low):
        return UNDEFINED
    return f"[{format_number(100 * low, '.1f')}, {format_number(100 * high, '.1f')}]"


def format_percent(fraction: float) -> str:
    return format_number(fraction, ",.0%" if abs(fraction) >= 1 else ".1%")


def join_names(names: Sequence[str]) -> str:
    """Return a non-empty list as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def join_sentences(*sentences: str) -> str:
    """Join the non-empty `sentences` with spaces."""
    return " ".join(filter(None, sentences))


def replace_unprintable(text: str) -> str:
    """Replace line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
