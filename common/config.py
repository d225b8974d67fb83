"""Validation of configuration: a strict base class, error formatting and list parsing."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from .errors import ShiftrecError, UnknownNameError


class StrictConfig(BaseModel):
    """An immutable configuration that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse_config(cls, values: Mapping[str, Any]) -> Self:
        """Return the validated `values`, or raise a `ShiftrecError` that names each invalid key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ShiftrecError(format_validation_error(error)) from None

    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """Return the mapping that a single `value`, such as a name, abbreviates."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        values = value if isinstance(value, Mapping | cls) else cls._expand_shorthand(value)
        if isinstance(values, Mapping) and cls.model_config["extra"] == "forbid":
            for key in sorted(values.keys() - cls.model_fields.keys()):
                raise UnknownNameError("key", key, cls.model_fields)
        return values


def format_validation_error(error: ValidationError, prefix: str = "") -> str:
    """Return a line for each invalid key, with the key's value and the reason.

    Args:
        prefix: Text to prepend to each key, as in "lightgcn.".
    """
    lines: dict[str, str] = {}
    for detail in error.errors():
        # A list whose only element is invalid is also reported as too short.
        if detail["type"] == "too_short" and error.error_count() > 1:
            continue
        key = prefix + "".join(
            f"[{part}]" if isinstance(part, int) else f".{part}"
            for part in _remove_union_labels(detail["loc"])
        ).removeprefix(".")
        reason = detail["msg"].removeprefix("Value error, ").removesuffix(".")
        is_scalar = isinstance(detail["input"], str | int | float | None)
        subject = f"{key}={detail['input']!r:.80}" if is_scalar else key.rstrip(".")
        lines.setdefault(key, f"Invalid {subject}: {reason}." if key else f"{reason}.")
    return "\n".join(lines.values())


def _remove_union_labels(location: tuple[int | str, ...]) -> list[int | str]:
    """Remove the labels, such as "constrained-float", that pydantic gives to a union's members."""
    return [
        key
        for index, key in enumerate(location)
        if not index
        or isinstance(key, int)
        or not (key in ("str", "int", "float") or key.startswith("constrained-") or "[" in key)
    ]


def parse_list(value: Any) -> list[Any]:
    """Return a list or tuple as a list, and any other value as a list of one element."""
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_comma_list(value: Any) -> list[Any]:
    """Return the non-empty fields of a comma-separated string, or else `parse_list(value)`."""
    if isinstance(value, str):
        return [field.strip() for field in value.split(",") if field.strip()]
    return parse_list(value)


CommaList = BeforeValidator(parse_comma_list)
"""An annotation that lets a sequence field accept a comma-separated string or a single value."""
