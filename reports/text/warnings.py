"""Warnings about unfair or incomplete comparisons."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ...common.records import RunRecord
from ..comparison import Comparison
from ..formatting import join_names
from ..results import group_by
from ..runs import Run
from .captions import describe_model_problems


def collect_warnings(comparisons: Sequence[Comparison]) -> list[str]:
    """Return the warnings of all `comparisons`, without duplicates."""
    warnings = [
        f"{comparison.split.title}: {warning}"
        for comparison in comparisons
        for warning in _check_comparison(comparison)
    ]
    return list(dict.fromkeys([*_check_pairing(comparisons), *warnings]))


def _check_pairing(comparisons: Sequence[Comparison]) -> Iterator[str]:
    splits = dict.fromkeys(comparison.split for comparison in comparisons if comparison.split.tag)
    for group in group_by(splits, lambda split: (split.dataset, split.shift, split.noise)).values():
        yield (
            f"{group[0].dataset_label} has different {group[0].shift} splits "
            f"({join_names([split.tag for split in group])}). Their runs are not paired, so they "
            "are reported separately and never tested against each other."
        )


def _check_comparison(comparison: Comparison) -> Iterator[str]:
    runs = comparison.finished_runs
    # A model without a search space is not disadvantaged by having no trials.
    tunable_runs = [run for run in runs if run.record.tunable]
    yield from _check_equal(tunable_runs, lambda record: record.trials, "numbers of tuning trials")
    yield from _check_equal(runs, lambda record: record.recipe, "recipes")
    yield from _check_equal(runs, lambda record: record.draws, "numbers of test draws")
    # The validation metric behind external predictions is unknown.
    yield from _check_equal(
        [run for run in runs if not run.record.outside],
        lambda record: comparison.format_metric(record.validation_metric),
        "validation metrics",
    )
    for name in comparison.ranking:
        if problems := describe_model_problems(comparison, name, f"runs of {name}"):
            yield f"under {comparison.selection} selection, {problems}."
    for finding in comparison.split.record.audit:
        if finding.status == "error":
            yield f"the audit found an error. {finding.check}: {finding.detail}"
        elif finding.status == "warning":
            yield f"the audit has a warning. {finding.check}: {finding.detail}"


def _check_equal(
    runs: Iterable[Run], get_value: Callable[[RunRecord], Any], subject: str
) -> Iterator[str]:
    """Yield a warning if `get_value` returns several values other than None for `runs`."""
    groups = group_by(runs, lambda run: get_value(run.record))
    clauses = [
        f"{value} for {join_names(sorted({run.name for run in groups[value]}))}"
        for value in sorted(groups.keys() - {None})
    ]
    if len(clauses) > 1:
        yield f"unequal {subject}: {'; '.join(clauses)}."
