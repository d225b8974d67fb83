"""Study files, bundled or the user's own."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common.errors import ShiftrecError
from ..common.registry import Reference
from ..models.registry import split_references
from ..splits.datasets.catalog import DATASETS
from ..splits.datasets.options import PATH_ROLES
from .study import DatasetEntry, ModelEntry, ShiftEntry, Study


def list_bundled_studies() -> dict[str, Path]:
    """Return the path of each study that comes with the package, by name."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}


def load_study(source: str | Path) -> Study:
    """Read a study file, or the bundled study named `source`.

    Paths in the file are relative to the file's directory.
    """
    path = list_bundled_studies().get(str(source), Path(source).expanduser())
    try:
        study = Study.parse_config({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, RecursionError) as error:
        raise ShiftrecError(f"Cannot use the study file {path}. {error}") from error
    directory = path.parent
    return study.model_copy(
        update={
            "datasets": tuple(_resolve_dataset_paths(entry, directory) for entry in study.datasets),
            "models": tuple(_resolve_model_paths(entry, directory) for entry in study.models),
            "shifts": _resolve_shift_paths(study.shifts, directory),
            "metrics": tuple(_resolve_plugin_path(metric, directory) for metric in study.metrics),
            "validation_metric": _resolve_plugin_path(study.validation_metric, directory),
        }
    )


def _resolve_plugin_path(reference: Reference, directory: Path) -> Reference:
    is_file = isinstance(reference, str) and ".py:" in reference
    return str(directory / Path(str(reference)).expanduser()) if is_file else reference


def _resolve_shift_paths(shifts: Sequence[ShiftEntry], directory: Path) -> tuple[ShiftEntry, ...]:
    return tuple(
        shift.model_copy(update={"name": _resolve_plugin_path(shift.name, directory)})
        for shift in shifts
    )


def _resolve_model_paths(entry: ModelEntry, directory: Path) -> ModelEntry:
    if not isinstance(entry.model, str):
        return entry
    references = split_references(entry.model, directory)
    model = "+".join(str(_resolve_plugin_path(reference, directory)) for reference in references)
    return entry.model_copy(update={"model": model})


def _resolve_dataset_paths(entry: DatasetEntry, directory: Path) -> DatasetEntry:
    changes: dict[str, Any] = {
        key: directory / Path(path).expanduser()
        for key in PATH_ROLES
        if (path := getattr(entry, key))
    }
    source = directory / Path(str(entry.source)).expanduser()
    if str(entry.source) not in DATASETS and (source.exists() or source.suffix):
        changes["source"] = source

    def resolve_file_name(name: str) -> str:
        """Resolve `name` against the study's directory, unless the dataset's directory has it."""
        is_in_study_directory = (directory / name).is_file() and not (source / name).is_file()
        return str(directory / name) if is_in_study_directory else name

    if entry.files:
        changes["files"] = {resolve_file_name(name): value for name, value in entry.files.items()}
    if entry.shifts:
        changes["shifts"] = _resolve_shift_paths(entry.shifts, directory)
    return entry.model_copy(update=changes)
