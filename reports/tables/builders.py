"""The tables of one comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...common.records import MetricKind
from ..comparison import Comparison, select_severity
from ..formatting import MINUS, join_names, join_sentences
from ..metrics import get_cutoff, get_family
from ..statistics import POWER
from ..text import captions
from .base import Column, Table
from .columns import (
    HIGHER_MARK,
    LOWER_MARK,
    build_drop_cells,
    build_interval_cells,
    build_model_column,
    build_number_cell,
    build_p_value_cells,
    build_problem_columns,
    build_score_cells,
    build_significance_marks,
    describe_problem_marks,
    mark_problems,
)

TEST_KINDS = ("iid", "ood")
INTERVAL_TITLE = "95% CI"
BYTES_PER_MIB = 2**20
METRIC_TABLES: dict[MetricKind, tuple[str, str]] = {
    "accuracy": ("accuracy", "Accuracy."),
    "debiased": ("debiased", "Accuracy, corrected for exposure."),
    "list": ("lists", "Properties of the recommended lists."),
}
"""The name and the description of the table for each kind of metric."""
COST_COLUMNS = {
    "seeds": ("Seeds", ".0f", 1),
    "trials": ("Tuning trials", ".0f", 1),
    "steps": ("Steps", ",.0f", 1),
    "fit_seconds": ("Training (s)", ",.1f", 1),
    "inference_seconds": ("Inference (s)", ",.2f", 1),
    "parameter_count": ("Parameters", ",.0f", 1),
    "peak_memory_bytes": ("Peak memory (MiB)", ",.0f", BYTES_PER_MIB),
    "peak_device_memory_bytes": ("Peak GPU memory (MiB)", ",.0f", BYTES_PER_MIB),
    "link_auc": ("Link AUC", ".3f", 1),
}
"""The title, the format and the divisor for each column of `Comparison.compute_costs`."""


def build_comparison_tables(comparison: Comparison) -> list[Table]:
    """Return every table for which `comparison` has data, starting with the scores table."""
    scores_table = build_scores_table(comparison, comparison.metrics)
    if not comparison.runs:
        return [scores_table]
    tables = [
        scores_table,
        build_unmatched_table(comparison, comparison.metrics),
        _build_severity_table(comparison),
        _build_tests_table(comparison),
        *(_build_metrics_table(comparison, kind) for kind in METRIC_TABLES),
        _build_cost_table(comparison),
    ]
    return [table for table in tables if table]


def build_scores_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    """Return the primary table: the IID score, the OOD score and the drop in each of `metrics`."""
    columns = []
    for metric in metrics:
        summary, tests = comparison.summary(metric), comparison.get_tests(metric)
        group = comparison.format_metric(metric)
        marks = {comparison.primary_test.kind: build_significance_marks(tests, "gain", "gain_p")}
        columns += [
            Column(
                _format_test_title(comparison, kind, comparison.is_matched),
                build_score_cells(summary, kind, marks=marks.get(kind)),
                group,
            )
            for kind in TEST_KINDS
            if summary[kind].notna().any() or not comparison.runs
        ]
        if not comparison.no_drop_reason:
            drop_marks = build_significance_marks(tests, "drop_gap", "drop_p")
            columns += [
                Column("Drop %", build_drop_cells(summary, drop_marks), group),
                Column(INTERVAL_TITLE, build_interval_cells(summary), group),
            ]
    drop_note = (
        f"Drop is (IID {MINUS} OOD) / IID, "
        f"with a 95% interval {captions.describe_variance_sources(comparison)}."
    )
    marks_note = (
        f"{HIGHER_MARK} and {LOWER_MARK}: higher and lower than {comparison.baseline} "
        "(paired two-sided test, Holm-adjusted p < 0.05)."
    )
    description = join_sentences(
        f"Models by {captions.format_primary_score(comparison)}.",
        "" if comparison.is_matched or not comparison.runs else captions.UNMATCHED_NOTE,
        captions.describe_missing_drop(comparison) if comparison.no_drop_reason else drop_note,
        "" if comparison.inference.tests.empty else marks_note,
        "" if comparison.inference.tests.empty else captions.describe_test_families(comparison),
    )
    return _assemble_table(comparison, "scores", description, columns)


def build_unmatched_table(comparison: Comparison, metrics: Sequence[str]) -> Table | None:
    """Return the scores on the unmatched test sets, unless the scores table already has them."""
    columns = []
    for metric in metrics if comparison.is_matched else ():
        scores = comparison.get_scores(metric, matched=False)
        columns += [
            Column(
                _format_test_title(comparison, kind, matched=False),
                build_score_cells(scores, kind),
                comparison.format_metric(metric),
            )
            for kind in TEST_KINDS
            if scores[kind].notna().any()
        ]
    description = join_sentences(captions.UNMATCHED_NOTE, captions.describe_pool_sizes(comparison))
    return _assemble_table(comparison, "unmatched", description, columns) if columns else None


def _build_severity_table(comparison: Comparison) -> Table | None:
    drops = comparison.drops()
    severities = {f"Severity {value:g}": value for value in sorted(drops["severity"].dropna())}
    if len(severities) < 2:
        return None
    columns = []
    for group, severity in severities.items():
        rows = select_severity(drops, severity).set_index("model")
        rows = rows.reindex(comparison.ranking).reset_index()
        columns += [
            Column(kind.upper(), build_score_cells(rows, kind, show_std=False), group)
            for kind in TEST_KINDS
        ]
        if not comparison.no_drop_reason:
            pairs = zip(build_drop_cells(rows), build_interval_cells(rows), strict=True)
            cells = [
                replace(drop, values={**drop.values, **interval.values}) for drop, interval in pairs
            ]
            columns.append(Column("Drop %", cells, group))
    description = join_sentences(
        f"{comparison.format_metric()} on the matched test sets at each severity.",
        captions.describe_missing_drop(comparison),
    )
    return _assemble_table(comparison, "severity", description, columns, severities)


def _build_tests_table(comparison: Comparison) -> Table | None:
    if comparison.inference.tests.empty:
        return None
    columns, test_label = [], comparison.primary_test_label
    for metric in comparison.metrics:
        rows = comparison.get_tests(metric).set_index("model").reindex(comparison.ranking)
        group = comparison.format_metric(metric)
        gain_cells = [build_number_cell(gain, "+.4f") for gain in rows["gain"]]
        columns += [
            Column(f"{test_label} difference", gain_cells, group),
            Column(f"p ({test_label})", build_p_value_cells(rows["gain_p"]), group),
            Column(
                "Detectable", [build_number_cell(v, ".4f") for v in rows["detectable_gain"]], group
            ),
        ]
        if not comparison.no_drop_reason:
            gap_cells = [build_number_cell(100 * gap, "+.1f") for gap in rows["drop_gap"]]
            columns += [
                Column("Drop difference", gap_cells, group),
                Column("p (drop)", build_p_value_cells(rows["drop_p"]), group),
            ]
    baseline_index = comparison.ranking.index(str(comparison.baseline))
    for column in columns:
        column.cells[baseline_index] = replace(column.cells[baseline_index], text="")
    description = join_sentences(
        f"Each model minus {comparison.baseline}; drop differences are in percentage points. "
        f"Paired two-sided tests {captions.describe_variance_sources(comparison)}, Holm-adjusted "
        "within each column.",
        captions.describe_test_families(comparison),
        f"Detectable is the smallest true difference that the test finds with {POWER:.0%} power.",
    )
    return _assemble_table(comparison, "tests", description, columns)


def _build_metrics_table(comparison: Comparison, metric_kind: MetricKind) -> Table | None:
    """Return all metrics of one kind, preferably on the OOD test set, and preferably matched."""
    columns, incomplete_labels = [], []
    common_metrics = set.intersection(*(run.stored_metrics for run in comparison.finished_runs))
    for metric in _iterate_metrics(comparison, metric_kind):
        scores = {matched: comparison.get_scores(metric, matched) for matched in (True, False)}
        sources = [
            (kind, matched)
            for kind in ("ood", "iid")
            for matched in scores
            if scores[matched][kind].notna().any()
        ]
        if not sources:
            continue
        (kind, matched), label = sources[0], comparison.format_metric(metric)
        is_ranked = metric_kind != "list" and metric in common_metrics
        cells = build_score_cells(scores[matched], kind, is_ranked=is_ranked)
        columns.append(Column(label, cells, _format_test_title(comparison, kind, matched)))
        if metric not in common_metrics:
            incomplete_labels.append(label)
    name, description = METRIC_TABLES[metric_kind]
    if incomplete_labels:
        description += (
            f" Only some runs have {join_names(incomplete_labels)}: the means are over those "
            "runs, and are not ranked."
        )
    return _assemble_table(comparison, name, description, columns) if columns else None


def _iterate_metrics(comparison: Comparison, metric_kind: MetricKind) -> Iterator[str]:
    """Yield each family's metric at the primary cut-off, or else all its stored metrics."""
    stored_metrics, cutoff = comparison.stored_metrics, get_cutoff(comparison.metric)
    for family, descriptor in comparison.descriptors.items():
        if descriptor.kind == metric_kind:
            metrics = [metric for metric in stored_metrics if get_family(metric) == family]
            yield from [metric for metric in metrics if get_cutoff(metric) == cutoff] or metrics


def _build_cost_table(comparison: Comparison) -> Table:
    costs = comparison.compute_costs().set_index("model").reindex(comparison.ranking)
    columns = [
        Column(title, [build_number_cell(value / divisor, format_spec) for value in costs[key]])
        for key, (title, format_spec, divisor) in COST_COLUMNS.items()
        if costs[key].notna().any()
    ]
    description = (
        "Tuning trials, and the median cost of one run. Runs that share a training each report "
        "its full cost."
    )
    if costs["peak_memory_bytes"].notna().any():
        description += " Peak memory is the whole process's, with what earlier runs left loaded."
    return _assemble_table(comparison, "cost", description, columns)


def _format_test_title(comparison: Comparison, kind: str, matched: bool) -> str:
    return comparison.split.get_test_label(kind) + ("" if matched else " (unmatched)")


def _assemble_table(
    comparison: Comparison,
    name: str,
    description: str,
    columns: Sequence[Column],
    severities: Mapping[str, float] | None = None,
) -> Table:
    """Add the model names, the problem marks and the full caption to `columns`.

    Args:
        severities: The severity of each column group, where it is not the primary severity.
    """
    marked_columns = []
    for column in columns:
        severity = (severities or {}).get(column.group)
        cells = mark_problems(column.cells, comparison.ranking, comparison, severity)
        if column.title == INTERVAL_TITLE:
            cells = [replace(cell, problems=()) for cell in cells]
        marked_columns.append(replace(column, cells=cells))
    has_std = any(cell.std for column in columns for cell in column.cells)
    caption = join_sentences(
        description,
        captions.describe_setup(comparison),
        "± is the standard deviation over seeds." if has_std else "",
        describe_problem_marks(marked_columns),
    )
    return Table(
        name,
        caption,
        [
            build_model_column(comparison.ranking),
            *marked_columns,
            *build_problem_columns(comparison),
        ],
        {"Split": comparison.split.title, "Selection": comparison.selection},
    )
