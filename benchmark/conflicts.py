"""The rules for which runs may be current in one results directory at the same time."""

from collections.abc import Iterable, Mapping, Sequence

from ..common.records import PlannedRun, RunRecord
from .job import SplitId

Fingerprints = Mapping[str, str]


def find_config_conflict(old: PlannedRun, new: PlannedRun) -> str | None:
    """Return a description of the runs like `old` if the plan to run `new` makes them outdated."""
    if not has_same_scenario(old, new):
        return None
    scenario = f"{new.dataset}, {new.shift}"
    if old.split != new.split:
        return f"the runs on an earlier split of {scenario}"
    if old.model == new.model and old.setup != new.setup:
        return f"the runs of {new.model} on {scenario} that had other settings or code"
    return None


def find_run_conflict(old: RunRecord, new: RunRecord) -> str | None:
    """Return a description of the runs like `old` if they cannot be current next to `new`."""
    if description := find_config_conflict(old, new):
        return description
    if not has_same_model(old, new):
        return None
    subject = f"{new.model} on {new.dataset}, {new.shift}"
    if old.tuned != new.tuned:
        return f"the runs of {subject} that had other settings or code"
    return f"an earlier run of {subject}" if old.seed == new.seed else None


def has_same_scenario(first: PlannedRun, second: PlannedRun | SplitId) -> bool:
    """Return whether both have the same dataset, shift and noise level."""
    return (first.dataset, first.shift, first.noise) == (second.dataset, second.shift, second.noise)


def has_same_model(first: PlannedRun, second: PlannedRun) -> bool:
    """Return whether both are runs of one model on one split, with a selection in common."""
    has_common_selection = not set(first.rules).isdisjoint(second.rules)
    return has_common_selection and (first.split, first.model) == (second.split, second.model)


def is_other_version(stored: Fingerprints, current: Sequence[Fingerprints]) -> bool:
    """Return whether a dataset has `current` versions, and `stored` contradicts each of them."""
    return bool(current) and all(
        any(stored.get(frame, digest) != digest for frame, digest in version.items())
        for version in current
    )


def extend_cutoffs(
    cutoffs: Iterable[int], split_id: SplitId, label: str, existing_runs: Sequence[PlannedRun]
) -> tuple[int, ...]:
    """Add to a new run's `cutoffs` those of the runs that it replaces, and those of all runs.

    So no metric leaves the results, and all runs keep a cut-off in common.
    """
    extended = set(cutoffs)
    if existing_runs:
        extended |= set.intersection(*(set(run.cutoffs) for run in existing_runs))
    for run in existing_runs:
        if run.model == label and has_same_scenario(run, split_id):
            extended.update(run.cutoffs)
    return tuple(sorted(extended))
