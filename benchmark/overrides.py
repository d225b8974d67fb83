"""The precedence of a call's options over the keys of a study file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from ..common.config import parse_comma_list, parse_list
from ..common.errors import UnknownNameError
from ..splits.datasets.catalog import DATASETS
from ..splits.datasets.options import ReadOptions
from ..splits.shifts.config import BUILT_IN_CONFIGS, get_shift_config_class
from .study import DEFAULT_SHIFT, ExecutionConfig, SettingValues, ShiftEntry, Study
from .study_files import list_bundled_studies, load_study

SHIFT_OPTIONS = {name for config in BUILT_IN_CONFIGS.values() for name in config.model_fields}
OPTIONS = {"shift", "shift_set", *Study.model_fields, *ReadOptions.model_fields, *SHIFT_OPTIONS}


class ResolvedStudy(Study):
    """A study to which a call's options have been applied."""

    overrides: SettingValues = Field(default_factory=dict)
    """The call's `set`, which has precedence over the study file's."""
    has_model_override: bool = False
    """Whether the call replaced the file's models, so that some of its settings may be unused."""
    file_primary_comparisons: tuple[str, ...] = ()
    """The file's own `primary_comparisons`, whose models the call may have replaced."""


def resolve_study(data: Any, options: Mapping[str, Any]) -> ResolvedStudy:
    """Return the study that `data` names or is the only dataset of, with `options` applied.

    Args:
        options: A study's keys (`shift` for `shifts`), reading options, built-in shift settings,
            and `shift_set`, a mapping of any shift settings. A value of None is ignored.
    """
    for key in sorted(options.keys() - OPTIONS):
        raise UnknownNameError("option", key, OPTIONS)
    study = _create_study(data)
    changes = {key: value for key, value in options.items() if value is not None}
    read_options, shift_settings = (
        {key: changes.pop(key) for key in sorted(keys) if key in changes}
        for keys in (ReadOptions.model_fields.keys(), SHIFT_OPTIONS)
    )
    shift_settings |= changes.pop("shift_set", {})
    changes["overrides"] = changes.pop("set", {})
    if "shift" in changes:
        changes["shifts"] = changes.pop("shift")
    if "shifts" in changes:
        read_options["shifts"] = ()
    if "models" in changes:
        changes["models"] = _select_models(study, parse_comma_list(changes["models"]))
        changes["has_model_override"] = True
        changes["file_primary_comparisons"] = study.primary_comparisons
    resolved = ResolvedStudy.parse_config(dict(study) | changes)
    datasets = []
    for dataset in resolved.datasets:
        values = {key: getattr(dataset, key) for key in dataset.model_fields_set} | read_options
        if shift_settings:
            shifts = values.get("shifts") or resolved.shifts or [DEFAULT_SHIFT]
            values["shifts"] = _apply_shift_settings(shifts, shift_settings)
        datasets.append(values)
    return ResolvedStudy.parse_config(dict(resolved) | {"datasets": datasets})


def extract_execution_config(options: dict[str, Any]) -> tuple[ExecutionConfig, dict[str, Any]]:
    """Return the execution options among `options` as a config, and the remaining options."""
    keys = ExecutionConfig.model_fields.keys()
    values = {key: value for key, value in options.items() if key in keys and value is not None}
    return ExecutionConfig.parse_config(values), {k: v for k, v in options.items() if k not in keys}


def _create_study(data: Any) -> Study:
    if isinstance(data, Study):
        return data
    if isinstance(data, str | Path):
        path, bundled = Path(data).expanduser(), list_bundled_studies()
        if data in bundled or path.suffix.lower() == ".toml":
            return load_study(data)
        is_name = str(data).replace("-", "").isalnum()
        if is_name and str(data) not in DATASETS and not path.exists():
            raise UnknownNameError("dataset, study or path", str(data), [*DATASETS, *bundled])
    return Study.parse_config({"datasets": parse_list(data)})


def _select_models(study: Study, models: list[Any]) -> list[Any]:
    """Replace each label that `study` defines by its entry, which keeps the entry's settings."""
    entries = {entry.name or entry.model: entry for entry in study.models}
    return [entries.get(model, model) if isinstance(model, str) else model for model in models]


def _apply_shift_settings(
    shifts: Sequence[ShiftEntry], settings: dict[str, Any]
) -> list[ShiftEntry]:
    """Give each setting to the shifts that accept it. One that none accepts is an error."""
    accepted = [get_shift_config_class(shift.name).model_fields.keys() for shift in shifts]
    rejected = set(settings).difference(*accepted)
    return [
        ShiftEntry.parse_config(
            dict(shift) | {k: v for k, v in settings.items() if k in keys or k in rejected}
        )
        for shift, keys in zip(shifts, accepted, strict=True)
    ]
