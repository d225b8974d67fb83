"""The sentences that describe the experimental setup of a table or a figure.

A function returns "" if its sentence does not apply.
"""

from collections.abc import Iterable, Sequence

import pandas as pd

from ..comparison import Comparison
from ..formatting import join_names, join_sentences
from ..results import group_by

SELECTION_DESCRIPTIONS = {
    "iid": "selected on IID validation data",
    "ood": "selected on OOD validation data, which assumes that the shift is known",
    "last": "a fixed number of steps on the training and validation data, without selection",
}
PROBLEM_PREDICATES = {
    "collapsed": "collapsed",
    "unconverged": "did not converge",
    "first checkpoint": "peaked at the first checkpoint",
    "search boundary": "had a tuned setting at the boundary of its search space",
    "failed": "failed",
    "unfinished": "did not finish",
    "stale": "used outdated code",
}
"""For each key of `PROBLEMS`, a predicate whose subject is one or more runs."""
UNMATCHED_NOTE = (
    "Unmatched test sets are entire pools or predefined files, including cold interactions, and "
    "have no drop."
)


def format_primary_score(comparison: Comparison) -> str:
    """Return the name of the score that ranks the models, as in "OOD Recall@20"."""
    return f"{comparison.primary_test_label} {comparison.format_metric()}"


def format_heading(comparison: Comparison) -> str:
    return f"{comparison.split.title}, {comparison.selection} selection"


def describe_error_bars(standard_deviations: pd.Series) -> str:
    has_error_bars = (standard_deviations > 0).any()
    return "Error bars are one standard deviation over seeds." if has_error_bars else ""


def describe_setup(comparison: Comparison) -> str:
    """Describe the split, the selection criterion, the seeds and the measured sizes."""
    split = comparison.split
    severity = "" if split.severity is None else f", primary severity {split.severity:g}"
    return join_sentences(
        f"{split.title}{severity}.",
        _describe_selection(comparison.selection),
        _describe_seeds([comparison]),
        _describe_sizes(comparison),
        _describe_draws(comparison),
        _describe_external_runs(comparison),
    )


def describe_joint_setup(comparisons: Sequence[Comparison]) -> str:
    """Return a short form of `describe_setup` for several splits under one criterion."""
    return join_sentences(
        _describe_selection(comparisons[0].selection),
        _describe_seeds(comparisons),
        *map(_summarize_sizes, comparisons),
    )


def describe_pool_sizes(comparison: Comparison) -> str:
    """Describe the sizes of the unmatched test sets from which the matched ones were sampled."""
    sizes = _format_test_sizes(comparison, "pool")
    return f"They contain {sizes} interactions." if sizes else ""


def describe_missing_drop(comparison: Comparison) -> str:
    reason = comparison.no_drop_reason
    return f"No drop is reported. {reason}" if reason and comparison.runs else ""


def describe_variance_sources(comparison: Comparison) -> str:
    """Return a phrase such as "over users and seeds", for intervals and tests."""
    seed_counts = {len(runs) for runs in comparison.runs.values()}
    if seed_counts == {1}:
        return "over users only"
    return "over users and seeds" + (", or users only with one seed" if 1 in seed_counts else "")


def describe_model_problems(comparison: Comparison, name: str, noun: str = "") -> str:
    """Return a phrase such as "1 of 3 failed" for the runs of the model `name`.

    Args:
        noun: Text to insert after the counts, such as "runs".
    """
    run_count = len(comparison.runs.get(name, ())) + len(comparison.failures.get(name, ()))
    return "; ".join(
        join_sentences(f"{count} of {run_count}", noun, PROBLEM_PREDICATES[problem])
        for problem, count in comparison.count_problems(name).items()
    )


def summarize_problems(comparisons: Iterable[Comparison]) -> str:
    """Return one sentence per problem, which names the models that have it."""
    pairs = dict.fromkeys(
        (problem, name)
        for comparison in comparisons
        for name in comparison.ranking
        for problem in comparison.count_problems(name)
    )
    return " ".join(
        f"Runs of {join_names([name for _, name in group])} {PROBLEM_PREDICATES[problem]}."
        for problem, group in group_by(pairs, lambda pair: pair[0]).items()
    )


def _describe_selection(selection: str) -> str:
    description = SELECTION_DESCRIPTIONS.get(selection)
    return f"Selection criterion {selection}" + (f": {description}." if description else ".")


def _describe_seeds(comparisons: Iterable[Comparison]) -> str:
    pairs = {
        (len(runs), name) for comparison in comparisons for name, runs in comparison.runs.items()
    }
    by_seed_count = group_by(sorted(pairs), lambda pair: pair[0])
    if not by_seed_count:
        return "No run finished."
    modal_count = max(by_seed_count, key=lambda count: (len(by_seed_count[count]), count))
    exceptions = "; ".join(
        f"{count} for {join_names([name for _, name in group])}"
        for count, group in by_seed_count.items()
        if count != modal_count
    )
    text = "One seed" if modal_count == 1 else f"Mean of {modal_count} seeds"
    return f"{text} ({exceptions})." if exceptions else f"{text}."


def _describe_sizes(comparison: Comparison) -> str:
    counts = comparison.split.record.counts
    users = f" of {counts['matched_users']:,} matched users" if comparison.is_matched else ""
    return (
        f"{counts['users']:,} users and {counts['items']:,} items; {counts['train']:,} training "
        f"and {counts['valid_iid']:,} validation interactions; "
        f"{_format_test_sizes(comparison, 'test')} test interactions{users}"
        f"{_format_scored_fraction(comparison)}."
    )


def _summarize_sizes(comparison: Comparison) -> str:
    counts = comparison.split.record.counts
    tests = "unmatched test sets"
    if comparison.is_matched:
        tests = f"{counts['matched_users']:,} matched users"
    return (
        f"{comparison.split.title}: {counts['train']:,} training interactions, "
        f"{tests}{_format_scored_fraction(comparison)}."
    )


def _format_test_sizes(comparison: Comparison, partition_prefix: str) -> str:
    record = comparison.split.record
    if not record.iid_test_known:
        return f"{record.counts[f'{partition_prefix}_iid']:,}"
    sizes = {kind: record.counts.get(f"{partition_prefix}_{kind}") for kind in ("iid", "ood")}
    return " and ".join(f"{size:,} {kind.upper()}" for kind, size in sizes.items() if size)


def _format_scored_fraction(comparison: Comparison) -> str:
    fraction = comparison.split.record.measures.get("ood_scored_share")
    if fraction is None or not comparison.is_matched:
        return ""
    return f", {fraction:.1%} of OOD interactions scored"


def _describe_draws(comparison: Comparison) -> str:
    max_draws = max((run.record.draws for run in comparison.finished_runs), default=1)
    if max_draws == 1:
        return ""
    return f"Each user's scores are means over up to {max_draws} draws of the test sets."


def _describe_external_runs(comparison: Comparison) -> str:
    names = sorted({run.name for run in comparison.finished_runs if run.record.outside})
    if not names:
        return ""
    return f"External predictions, with the selection criterion as declared: {join_names(names)}."


def describe_test_families(comparison: Comparison) -> str:
    """Return a sentence on the families of Holm's correction, or "" if there is only one."""
    primary, tested = comparison.primary_models, set(comparison.runs) - {comparison.baseline}
    if not primary or len(primary) == len(tested):
        return ""
    if comparison.declared_primary:
        return (
            f"The declared primary comparisons ({join_names(primary)}) are adjusted among "
            "themselves, and the others over all models."
        )
    others = join_names(sorted(tested.difference(primary)))
    return f"The adjustment of the other models leaves out {others}."
