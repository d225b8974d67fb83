"""`shiftrec list`. It must import neither NumPy, pandas nor torch."""

import tomllib
from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Argument

from ...common.errors import UnknownNameError
from ...common.registry import Registry
from ...metrics.registry import METRICS
from ...models.registry import COMPONENTS, MODELS
from ...reports.figures.registry import FIGURES
from ...splits.datasets.catalog import DATASETS
from ...splits.shifts.registry import SHIFTS
from ..study_files import list_bundled_studies
from .console import print_table

Summaries = dict[str, str]


def _summarize_registry(registry: Registry, template: str = "{0.summary}") -> Summaries:
    installed = {
        name: f"Plug-in: {location}" for name, location in registry.list_installed().items()
    }
    return installed | {name: template.format(entry) for name, entry in registry.items()}


def _summarize_models() -> Summaries:
    models, components = (
        _summarize_registry(registry, "{0.display}: {0.summary}")
        for registry in (MODELS, COMPONENTS)
    )
    return models | {f"+{name}": summary for name, summary in components.items()}


def _summarize_datasets() -> Summaries:
    return {name: f"{entry.summary} Terms: {entry.terms}" for name, entry in DATASETS.items()}


def _summarize_studies() -> Summaries:
    return {
        name: tomllib.loads(path.read_text("utf-8")).get("description", "")
        for name, path in list_bundled_studies().items()
    }


LISTS: dict[str, Callable[[], Summaries]] = {
    "models": _summarize_models,
    "datasets": _summarize_datasets,
    "shifts": partial(_summarize_registry, SHIFTS),
    "metrics": partial(_summarize_registry, METRICS),
    "figures": partial(_summarize_registry, FIGURES),
    "studies": _summarize_studies,
}


def list_names(
    kind: Annotated[str | None, Argument(help=f"One of: {', '.join(LISTS)}.")] = None,
) -> None:
    """List the models, datasets, shifts, metrics, figures or bundled studies."""
    if kind is None:
        print_table(["list", "names"], [(name, ", ".join(LISTS[name]())) for name in LISTS])
    elif kind in LISTS:
        print_table(["name", "summary"], LISTS[kind]().items())
    else:
        raise UnknownNameError("list", kind, LISTS)
