"""The settings of the shifts. Validating those of a built-in shift imports no NumPy or pandas."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from ...common.config import StrictConfig, parse_comma_list
from ...common.errors import ShiftrecError, UnknownNameError
from ...common.registry import Reference
from .registry import SHIFTS, resolve_shift

PROTOCOL_KEYS = frozenset({"severity", "severities", "control", "core"})
"""The keys of `Split.settings` that determine how a split draws its tests and validations."""
RESERVED_KEYS = frozenset({"dataset", "shift", "seed", "name"})
"""The parameters of `make_split` and the keys of a study's shift table, which hide a setting."""

Severity = Annotated[float, Field(ge=0, le=10)]
Control = Annotated[
    Literal["bursts", "days", "rows"],
    Field(description="The unit that the IID control holds out: bursts, days or rows."),
]
DropUntimed = Annotated[bool, Field(description="Drop the interactions that have no time.")]


class ShiftConfig(StrictConfig):
    """The settings that every shift takes. Subclass it to add a shift's own settings."""

    interaction_noise: float = Field(
        0.0, ge=0, le=1, description="Inject this fraction of random training interactions."
    )
    social_noise: float = Field(
        0.0, ge=0, le=5, description="Inject this fraction of random social links."
    )

    protocol_keys: ClassVar[frozenset[str]] = frozenset()
    """The `PROTOCOL_KEYS` that have their built-in meanings in this class."""

    def dump_settings(self, shift_name: str) -> dict[str, Any]:
        """Return the settings as JSON values, for `Split.settings`.

        A setting that has only the name of a protocol key is stored as "SHIFT.KEY", so that the
        split does not act on it.
        """
        values, renamed = self.model_dump(mode="json"), PROTOCOL_KEYS - self.protocol_keys
        keys = sorted(values, key=lambda key: key in ShiftConfig.model_fields)
        return {f"{shift_name}.{key}" if key in renamed else key: values[key] for key in keys}


class PopularityConfig(ShiftConfig):
    severity: Severity = Field(0.5, description="The primary severity.")
    severities: list[Severity] = Field(
        [0.0, 0.25, 0.5, 1.0, 2.0], validate_default=True, description="All severities to test."
    )

    protocol_keys = frozenset({"severity", "severities"})

    @field_validator("severities", mode="before")
    @classmethod
    def _parse_severities(cls, value: Any) -> Any:
        return parse_comma_list(value) if isinstance(value, str | int | float) else value

    @field_validator("severities")
    @classmethod
    def _include_primary(cls, severities: list[float], info: ValidationInfo) -> list[float]:
        # An invalid `severity` is absent from `info.data`, and is reported by itself.
        return sorted({*severities, info.data.get("severity", 0.0)})


class TemporalConfig(ShiftConfig):
    cut: float = Field(
        0.8, description="The start of the future: a quantile in (0, 1), a date or Unix seconds."
    )
    control: Control = "bursts"
    drop_untimed: DropUntimed = False

    protocol_keys = frozenset({"control"})

    @field_validator("cut", mode="before")
    @classmethod
    def _parse_cut(cls, value: Any) -> Any:
        if isinstance(value, str):
            try:
                return float(value)
            except ValueError:
                value = _parse_date(value)
        if isinstance(value, date):
            timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
            return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
        return value


class TemporalUserConfig(ShiftConfig):
    control: Control = "bursts"
    drop_untimed: DropUntimed = False

    protocol_keys = frozenset({"control"})


class MACRConfig(ShiftConfig):
    per_item: int = Field(5, ge=1, le=10**9, description="The OOD test interactions per item.")


BUILT_IN_CONFIGS: Mapping[str, type[ShiftConfig]] = dict.fromkeys(SHIFTS, ShiftConfig) | {
    "popularity": PopularityConfig,
    "temporal": TemporalConfig,
    "temporal-user": TemporalUserConfig,
    "macr": MACRConfig,
}


def get_shift_config_class(shift: Reference) -> type[ShiftConfig]:
    """Return the `Config` of `shift`. Only a plug-in's class is imported.

    Raises:
        ShiftrecError: `shift` does not resolve, or its `Config` is invalid.
    """
    return _resolve_config(shift)[1]


def parse_shift_settings(shift: Reference, settings: Mapping[str, Any]) -> ShiftConfig:
    """Return the validated settings of `shift`, with defaults for those that are absent or None.

    Args:
        shift: A built-in name, a `Shift` subclass, "file.py:Class" or an entry point's name.
        settings: Values by field name. A value may be text, as in `{"severities": "0,1"}`.

    Raises:
        ShiftrecError: The shift or a key is unknown, or a value is invalid.
    """
    name, config_class = _resolve_config(shift)
    values = {key: value for key, value in settings.items() if value is not None}
    for key in sorted(values.keys() - config_class.model_fields.keys()):
        if owners := [n for n, other in BUILT_IN_CONFIGS.items() if key in other.model_fields]:
            raise ShiftrecError(
                f"The {name} shift has no setting {key!r}, which is for {' and '.join(owners)}. "
                "Omit it, or change the shift."
            )
        raise UnknownNameError(f"{name} shift setting", key, config_class.model_fields)
    return config_class.parse_config(values)


def _resolve_config(shift: Reference) -> tuple[str, type[ShiftConfig]]:
    """Return the shift's name and its config class."""
    if isinstance(shift, str) and (name := shift.lower()) in SHIFTS:
        return name, BUILT_IN_CONFIGS[name]
    resolved = resolve_shift(shift)
    config_class = resolved.cls.Config
    if not (isinstance(config_class, type) and issubclass(config_class, ShiftConfig)):
        raise ShiftrecError(f"{resolved.display}.Config must subclass shiftrec.splits.ShiftConfig.")
    for key in sorted(RESERVED_KEYS & config_class.model_fields.keys()):
        raise ShiftrecError(
            f"{resolved.display}.Config has a setting with the reserved name {key!r}. Rename it."
        )
    return resolved.name, config_class


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().replace("/", "-"))
    except ValueError:
        raise ValueError(
            "expected a quantile such as 0.8, a date such as 2013-06-30, or Unix seconds"
        ) from None
