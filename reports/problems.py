"""The problems of stored runs, as keys of `PROBLEMS`."""

from ..common.records import format_criterion
from .runs import Run, read_parquet

LEGACY_FLAG_PREFIXES = {
    "collapsed": "Not clearly better than random",
    "unconverged": "Validation was still improving",
}


def list_run_problems(run: Run, selection: str, severity: float | None) -> list[str]:
    """Return the problems of the checkpoint that `selection` selected for `severity`."""
    if not run.is_done:
        return [run.record.status]
    criterion, stored = format_criterion(selection, severity), run.record.problems
    if stored is None:
        problems = _derive_problems(run, criterion)
    else:
        problems = stored.get(criterion, stored.get(selection, []))
    return [*problems, "stale"] if run.is_stale else problems


def _derive_problems(run: Run, criterion: str) -> list[str]:
    """Migrate a record without `problems`, from its flags and its validation curve."""
    problems = [
        problem
        for problem, prefix in LEGACY_FLAG_PREFIXES.items()
        if any(flag.startswith(prefix) for flag in run.record.flags)
    ]
    checkpoint, curve_path = run.record.choices.get(criterion), run.directory / "curve.parquet"
    if checkpoint and curve_path.is_file():
        steps = read_parquet(curve_path)["step"]
        if checkpoint.step == steps.min() < steps.max():
            problems.append("first checkpoint")
    return problems
