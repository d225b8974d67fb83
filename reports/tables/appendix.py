"""The tables at the end of the HTML page: split audits and run issues."""

from collections.abc import Sequence
from math import nan

from ...common.records import PROBLEMS
from ..comparison import Comparison
from ..results import Results
from ..runs import Run
from .base import Cell, Column, Table
from .columns import build_number_cell


def build_audit_tables(comparisons: Sequence[Comparison]) -> dict[str, Table]:
    """Return the audit of each split, by the split's title."""
    tables = {}
    for split in dict.fromkeys(comparison.split for comparison in comparisons):
        findings = split.record.audit
        values = [nan if finding.value is None else finding.value for finding in findings]
        value_cells = [build_number_cell(x, ",.0f" if x % 1 == 0 else ".3f") for x in values]
        columns = [
            Column("Check", [Cell(finding.check) for finding in findings]),
            Column("Status", [Cell(finding.status) for finding in findings]),
            Column("Value", value_cells),
            Column("Detail", [Cell(finding.detail) for finding in findings]),
        ]
        tables[split.title] = Table("audit", f"Fingerprint {split.fingerprint}", columns)
    return tables


def build_issues_table(results: Results, comparisons: Sequence[Comparison]) -> Table | None:
    """Return the skipped models, and the issues of the runs of the models in `comparisons`."""
    included = {
        (comparison.split, name) for comparison in comparisons for name in comparison.ranking
    }
    rows = [
        (run.name, run.split.title, str(run.seed), *issue)
        for run in results.runs
        if (run.split, run.name) in included
        for issue in _list_run_issues(run)
    ]
    rows += [
        (skipped.model, f"{skipped.dataset}, {skipped.shift}", "all", "skipped", skipped.reason)
        for study in results.studies
        for skipped in study.skipped
    ]
    if not rows:
        return None
    columns = [
        Column(title, [Cell(row[index]) for row in dict.fromkeys(rows)])
        for index, title in enumerate(("Model", "Split", "Seed", "Status", "Reason"))
    ]
    return Table("issues", "Failed and unfinished runs are excluded from every mean.", columns)


def _list_run_issues(run: Run) -> list[tuple[str, str]]:
    """Return the status and the reason of each issue."""
    issues = [("warning", flag) for flag in run.record.flags]
    if not run.is_done:
        issues.append((run.record.status, run.record.error or ""))
    if run.is_stale:
        issues.append(("stale", PROBLEMS["stale"].description))
    return issues
