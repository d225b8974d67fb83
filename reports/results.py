"""The merged runs of several results directories, with one display name per model."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from ..common.errors import ShiftrecError, UnknownNameError
from ..common.records import RunRecord, StudyIndex
from .runs import Run, read_results_directory

Directories = str | Path | Sequence[str | Path]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Results:
    """The content of one or more results directories."""

    directories: list[Path]
    studies: list[StudyIndex]
    runs: list[Run]

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of every results.parquet, with each model's display name as `name`."""
        frames = [run.scores.assign(name=run.name) for run in self.runs]
        return pd.concat(frames, ignore_index=True)

    @property
    def names(self) -> list[str]:
        """The display names of the models, in the order of their first runs."""
        return list(dict.fromkeys(run.name for run in self.runs))

    def find_display_names(self, model: str) -> list[str]:
        """Return the display names that a label or a display name matches.

        Case is ignored if there is no exact match.

        Raises:
            UnknownNameError: No model matches.
        """
        for normalize in (str.strip, lambda text: text.strip().casefold()):
            names = [
                run.name
                for run in self.runs
                if normalize(model) in (normalize(run.model), normalize(run.name))
            ]
            if names:
                return list(dict.fromkeys(names))
        raise UnknownNameError("model", model, {run.model for run in self.runs})


def load_results(directories: Directories) -> Results:
    """Read and merge results directories.

    Args:
        directories: The output directory of a study, or a list of them.

    Raises:
        ShiftrecError: A path is not a results directory, a file is damaged, or there are no runs.
    """
    arguments = [directories] if isinstance(directories, str | Path) else directories
    expanded_paths = [Path(argument).expanduser() for argument in arguments]
    paths = list({path.resolve(): path for path in expanded_paths}.values())
    contents = [read_results_directory(path) for path in paths]
    runs = [run for _, study_runs in contents for run in study_runs]
    if not runs:
        raise ShiftrecError(
            f"There are no runs to report in {[str(path) for path in paths]}. Run a study first."
        )
    runs = _qualify_names_by_directory(_qualify_names_by_label(_tag_splits(runs)))
    return Results(paths, [index for index, _ in contents], runs)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items by key. Keys and items keep their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _tag_splits(runs: list[Run]) -> list[Run]:
    """Tag the splits that have equal titles with their fingerprints."""
    splits = dict.fromkeys(run.split for run in runs)
    tagged_splits = {
        split: replace(split, tag=split.fingerprint[:8] if len(group) > 1 else "")
        for group in group_by(splits, lambda split: split.title).values()
        for split in group
    }
    return [replace(run, split=tagged_splits[run.split]) for run in runs]


def _qualify_names_by_label(runs: list[Run]) -> list[Run]:
    """Append the model's label to a display name that several labels have."""
    name_collisions = {
        name
        for name, group in group_by(runs, lambda run: run.name).items()
        if len({run.model for run in group}) > 1
    }
    return [
        replace(run, name=f"{run.name} ({run.model})") if run.name in name_collisions else run
        for run in runs
    ]


def _qualify_names_by_directory(runs: list[Run]) -> list[Run]:
    """Append the directory to a name that has different configurations, to prevent averaging."""
    groups = group_by((run for run in runs if run.is_done), lambda run: (run.split, run.name))
    name_collisions = {
        name
        for (_, name), group in groups.items()
        if any(_has_conflict(*pair) for pair in combinations(group, 2))
    }
    labels = {run.results_directory: run.results_directory.resolve().name for run in runs}
    if len(set(labels.values())) < len(labels):
        labels = {directory: directory.as_posix() for directory in labels}
    return [
        replace(run, name=f"{run.name} ({labels[run.results_directory]})")
        if run.name in name_collisions
        else run
        for run in runs
    ]


def _has_conflict(first: Run, second: Run) -> bool:
    """Return whether two runs with one name and split come from different models."""
    if first.results_directory == second.results_directory:
        return False
    if not first.stored_selections & second.stored_selections:
        return False
    if _get_configuration(first.record) != _get_configuration(second.record):
        return True
    if first.seed != second.seed:
        return False
    keys = ["selection", "severity", "test", "matched", "metric"]
    joined = first.scores.merge(second.scores, on=keys)
    return not np.allclose(joined["value_x"], joined["value_y"], equal_nan=True)


def _get_configuration(record: RunRecord) -> tuple[object, ...]:
    """Return the values that must be equal in all runs of one model on one split."""
    return (
        record.recipe,
        record.settings,
        record.draws,
        record.setup,
        record.side_fingerprint,
        record.validation_metric,
    )
