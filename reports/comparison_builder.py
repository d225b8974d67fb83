"""The grouping of merged results into comparisons, and the choice of metric and baseline."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..common.config import parse_comma_list
from ..common.errors import ShiftrecError, UnknownNameError
from ..metrics.names import DEFAULT_CUTOFF, format_metric_name
from .comparison import Comparison
from .metrics import collect_descriptors, get_cutoff, get_family, replace_family
from .results import Results, group_by
from .runs import Run, StoredSplit

Names = str | Sequence[str] | None
DEFAULT_BASELINES = ("lightgcn", "mf", "pop")


class _RunGroup(NamedTuple):
    """The finished and the other runs of each model, on one split under one criterion."""

    split: StoredSplit
    selection: str
    runs: dict[str, list[Run]]
    failures: dict[str, list[Run]]


def compare(
    results: Results,
    *,
    models: Names = None,
    datasets: Names = None,
    metric: str | None = None,
    baseline: str | None = None,
    selection: str | None = None,
) -> list[Comparison]:
    """Return one comparison per split and selection criterion. Runs are never paired across them.

    Args:
        results: The result of `load_results`.
        models: The labels or display names to include, as a list or a comma-separated string.
        datasets: The dataset names to include, in the same form.
        metric: The primary metric: an accuracy metric that every included run has. By default,
            Recall at the cut-off nearest to 20, with NDCG as the secondary metric.
        baseline: The model that the others are tested against. By default, the first of
            `DEFAULT_BASELINES` that has a finished run, or else the first model.
        selection: The only selection criterion to include.

    Raises:
        ShiftrecError: An argument names something that the included runs do not have.
    """
    runs = _filter_runs(results, _parse_names(models), _parse_names(datasets))
    groups = [
        group
        for split, split_runs in group_by(runs, lambda run: run.split).items()
        for group in _group_by_selection(split, split_runs)
    ]
    finished_runs = [run for group in groups for seeds in group.runs.values() for run in seeds]
    metrics = _select_metrics(finished_runs, metric)
    baseline_name = _select_baseline(results, runs, baseline)
    selections = {group.selection for group in groups}
    if selection is not None and selection not in selections:
        raise UnknownNameError("selection criterion for these results", selection, selections)
    descriptors = collect_descriptors(run.record for run in runs)
    declared = frozenset(label for study in results.studies for label in study.primary_comparisons)
    comparisons = [
        Comparison(
            *group,
            metrics,
            baseline_name if baseline_name in group.runs else None,
            descriptors,
            declared,
        )
        for group in groups
        if selection in (None, group.selection)
    ]
    return [
        comparison
        for split_group in group_by(comparisons, lambda comparison: comparison.split).values()
        for comparison in sorted(split_group, key=lambda comparison: not comparison.is_requested)
    ]


def _parse_names(names: Names) -> list[str]:
    return [name.strip() for name in parse_comma_list(names or []) if name.strip()]


def _filter_runs(results: Results, models: list[str], datasets: list[str]) -> list[Run]:
    names = {name for model in models for name in results.find_display_names(model)}
    runs = [run for run in results.runs if not names or run.name in names]
    known_datasets = {run.split.dataset for run in runs}
    if unknown_datasets := sorted(set(datasets) - known_datasets):
        raise UnknownNameError("dataset for these models", unknown_datasets[0], known_datasets)
    return [run for run in runs if not datasets or run.split.dataset in datasets]


def _group_by_selection(split: StoredSplit, runs: list[Run]) -> Iterator[_RunGroup]:
    selections = {run: run.stored_selections or {run.record.selection} for run in runs}
    # A run that is in several directories counts once, as its copy with the most metrics.
    runs = sorted(runs, key=lambda run: len(run.stored_metrics))
    for selection in sorted(set().union(*selections.values())):
        finished = {
            (run.name, run.seed): run
            for run in runs
            if run.is_done and selection in selections[run]
        }
        # One training serves both validation criteria, so its failure is shown under both.
        failures = {
            (run.name, run.seed): run
            for run in runs
            if not run.is_done
            and (run.name, run.seed) not in finished
            and (run.record.selection == "last") == (selection == "last")
            and (run.record.status == "failed" or selection in run.record.rules)
        }
        if finished or failures:
            runs_by_model = _group_by_model(finished.values())
            yield _RunGroup(split, selection, runs_by_model, _group_by_model(failures.values()))


def _group_by_model(runs: Iterable[Run]) -> dict[str, list[Run]]:
    return group_by(sorted(runs, key=lambda run: (run.name, run.seed)), lambda run: run.name)


def _select_metrics(runs: Sequence[Run], requested: str | None) -> tuple[str, ...]:
    """Return the primary metric and any secondary metric of the finished `runs`."""
    if not runs:
        return (requested or format_metric_name("recall", DEFAULT_CUTOFF),)
    metrics_by_run = {run: _find_accuracy_metrics(run) for run in runs}
    common_metrics = set.intersection(*metrics_by_run.values())
    if not common_metrics:
        raise ShiftrecError(
            "The runs have no metric cut-off in common. Report their directories separately."
        )
    if requested is None:
        primary = min(
            sorted(common_metrics),
            key=lambda name: (get_family(name) != "recall", abs(get_cutoff(name) - DEFAULT_CUTOFF)),
        )
        return (primary, *({replace_family(primary, "ndcg")} & common_metrics - {primary}))
    by_lowercase = {name.lower(): name for names in metrics_by_run.values() for name in names}
    if (metric := by_lowercase.get(requested.lower())) is None:
        raise UnknownNameError("accuracy metric for these results", requested, common_metrics)
    if names := sorted({run.name for run in runs if metric not in metrics_by_run[run]}):
        raise ShiftrecError(
            f"`metric={requested!r}` cannot rank the models, because it is missing from runs of "
            f"{', '.join(names)}. Evaluate these runs with the metric, exclude them with `models` "
            f"or `datasets`, or choose from: {', '.join(sorted(common_metrics))}."
        )
    return (metric,)


def _find_accuracy_metrics(run: Run) -> set[str]:
    descriptors = collect_descriptors([run.record])
    families = {family for family, value in descriptors.items() if value.kind == "accuracy"}
    return {metric for metric in run.stored_metrics if get_family(metric) in families}


def _select_baseline(results: Results, runs: list[Run], requested: str | None) -> str:
    """Return the display name of the baseline."""
    if requested is None:
        # Never the best or the worst model: selecting by test score would bias the tests.
        candidates = [run for run in runs if run.is_done] or runs
        defaults = (run for model in DEFAULT_BASELINES for run in candidates if run.model == model)
        return next(defaults, candidates[0]).name
    names = results.find_display_names(requested)
    if len(names) > 1:
        raise ShiftrecError(
            f"`baseline={requested!r}` is ambiguous. Choose from: {', '.join(names)}."
        )
    if not any(run.name == names[0] for run in runs):
        raise ShiftrecError(
            f"`baseline={requested!r}` has no run among the selected `models` and `datasets`. "
            "Include it, or choose another baseline."
        )
    return names[0]
