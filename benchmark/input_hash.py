"""A hash of a study's inputs, computed from file metadata without importing torch.

It only saves time: if it differs from the stored one, the jobs' keys decide what is run.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.registry import Reference
from ..common.source_code import PACKAGE_ROOT, RUN_PACKAGES, hash_values
from ..metrics.names import parse_metric_name
from ..metrics.registry import METRICS
from ..models.registry import COMPONENTS, MODELS
from ..splits.datasets.input_files import list_input_files
from ..splits.shifts.registry import SHIFTS
from .study import Study


def hash_study_inputs(study: Study) -> str | None:
    """Return None if metadata cannot identify an input: a frame, a download or a plug-in."""
    if _has_plugin(study) or not all(isinstance(d.source, str | Path) for d in study.datasets):
        return None
    inputs = [path for entry in study.datasets for path in list_input_files(entry.source, entry)]
    if None in inputs:
        return None
    paths = [*filter(None, inputs), *list_package_files(*RUN_PACKAGES)]
    return hash_values(study.model_dump(), list(list_file_metadata(paths)))


def list_package_files(*packages: str) -> list[Path]:
    """Return the source and data files of shiftrec's `packages`."""
    files = (path for name in packages for path in sorted((PACKAGE_ROOT / name).rglob("*.*")))
    return [path for path in files if not path.parent.name.startswith("__")]


def list_file_metadata(paths: Iterable[Path]) -> Iterator[tuple[Path, int, int, int]]:
    """Yield the path, size, modification time and change time of each file in or at `paths`."""
    for root in paths:
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if path.is_file():
                status = path.stat()
                yield path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _has_plugin(study: Study) -> bool:
    """Return whether `study` has a plug-in, whose changes show only after loading it."""
    if not all(isinstance(entry.model, str) for entry in study.models):
        return True
    names: list[Reference] = [
        name for entry in study.models for name in str(entry.model).split("+")
    ]
    names += [shift.name for dataset in study.datasets for shift in dataset.shifts or study.shifts]
    names += [parse_metric_name(str(m))[0] for m in (*study.metrics, study.validation_metric)]
    return not set(names) <= {*MODELS, *COMPONENTS, *SHIFTS, *METRICS}
