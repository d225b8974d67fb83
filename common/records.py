"""The typed content of run.json, split.json and study.json.

A field with a default is optional in stored files, so files of earlier releases stay readable.
"""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .citations import Citation
from .config import format_validation_error
from .errors import DamagedFileError
from .io import read_json, write_json

MetricKind = Literal["accuracy", "debiased", "list"]
DEFAULT_VALIDATION_METRIC = "ndcg@20"


class Problem(NamedTuple):
    """A defect of a run, which a report marks next to the run's score."""

    mark: str
    description: str


PROBLEMS = {
    "collapsed": Problem("c", "not clearly better than random, or all scores tied"),
    "unconverged": Problem("u", "validation was still improving at the step limit"),
    "first checkpoint": Problem("e", "the earliest checkpoint was the best"),
    "search boundary": Problem("b", "a tuned setting is at the boundary of its search space"),
    "failed": Problem("f", "a run failed, and is left out"),
    "unfinished": Problem("i", "a run is incomplete, and is left out"),
    "stale": Problem("s", "the code of the model or of shiftrec has changed since the run"),
}


def format_criterion(selection: str, severity: float | None) -> str:
    """Return the name of a selection criterion. "ood" has one per severity, as in "ood@0.5"."""
    return f"ood@{severity:g}" if selection == "ood" and severity is not None else selection


class Record(BaseModel):
    """The content of a JSON file. Keys that a later release added are preserved."""

    model_config = ConfigDict(extra="allow", defer_build=True)  # Deferring shortens start-up.

    @classmethod
    def read_file(cls, path: Path) -> Self:
        """Return the record in `path`, or raise `DamagedFileError`."""
        try:
            return cls.model_validate(read_json(path))
        except ValidationError as error:
            raise DamagedFileError(
                f"{path} is incomplete or damaged. Restore the file, or repeat the command that "
                f"wrote it.\n{format_validation_error(error)}"
            ) from None

    def write_file(self, path: Path) -> None:
        """Write the record to `path` atomically."""
        write_json(path, self.model_dump())


class MetricDescriptor(Record):
    """The properties of a metric that a report needs."""

    display: str
    kind: MetricKind
    """Only an "accuracy" metric has a drop, and can rank models or select checkpoints."""


class SelectionRecord(Record):
    """The checkpoint and the score adjustment strength that a selection criterion selected."""

    step: int
    strength: float | None = None
    validation_score: float | None = None


class TrialRecord(Record):
    """One trial of a hyperparameter search."""

    settings: dict[str, Any]
    score: float | None
    """None if the trial failed."""


class SnipsRecord(Record):
    """The propensity model and the sample size behind `snips_recall` on the primary IID test."""

    propensity_model: str
    effective_sample_size: float
    rows: int


class PlannedRun(Record):
    """The properties of a run that study.json stores while the run is pending."""

    dataset: str
    shift: str
    noise: str | None = None
    split: str
    """The name of the split's directory."""
    model: str
    display: str | None = None
    seed: int
    selection: str
    rules: list[str]
    """All the selections that the run has scores for, including `selection`."""
    setup: str
    """A hash of the configuration that all runs of `model` on `split` must share."""
    cutoffs: list[int] = []


class RunRecord(PlannedRun):
    """The content of run.json. docs/results-directory.md describes each key."""

    status: Literal["done", "failed", "unfinished"] = "unfinished"
    error: str | None = None
    traceback: str | None = None
    flags: list[str] = []
    problems: dict[str, list[str]] | None = None
    """Keys of `PROBLEMS` by selection criterion. None in a file that predates this key."""

    fingerprint: str | None = None
    side_fingerprint: str | None = None
    split_seed: int | None = None

    variant_of: str | None = None
    citations: list[Citation] = []
    recipe: str | None = None
    settings: dict[str, Any] = {}
    draws: int = 1
    metrics: dict[str, MetricDescriptor] = {}
    """The plug-in metrics, by name without a cut-off."""
    outside: bool = False
    lists: str | None = None
    """A hash of the external predictions, if `outside`."""

    validation_metric: str = DEFAULT_VALIDATION_METRIC
    choices: dict[str, SelectionRecord] = {}
    tunable: bool = False
    trials: int = 0
    tuned: dict[str, Any] = {}
    search: list[TrialRecord] = []
    score: float | None = None
    """The validation score of a trial."""

    engine: str | None = None
    device: str | None = None
    threads: int | None = None
    versions: dict[str, str] = {}
    code: str | None = None
    """A hash of the shiftrec code that all methods share."""
    modules: dict[str, str] = {}
    """The hash of each built-in method module that the run uses, by module name."""
    source_files: dict[str, str] = {}
    """The hash of each plug-in source file, by path."""
    training: str | None = None
    """The name of the training in the training cache."""

    steps: int | None = None
    budget: int | None = None
    fit_seconds: float | None = None
    validation_seconds: float | None = None
    test_seconds: float | None = None
    inference_seconds: float | None = None
    parameter_count: int | None = None
    peak_memory_bytes: int | None = None
    peak_device_memory_bytes: int | None = None
    diagnostics: dict[str, int | float] = {}
    snips: SnipsRecord | None = None


class SkippedModel(Record):
    """A model that cannot run on a dataset and shift."""

    model: str
    dataset: str
    shift: str
    reason: str


class StudyIndex(Record):
    """The content of study.json."""

    name: str | None = None
    selection: str | None = None
    primary_comparisons: list[str] = []
    """The labels whose tests against the baseline form Holm's family."""
    command: str = ""
    commands: dict[str, list[str]]
    """The names of the current runs, by the command that made them."""
    runs: list[str] = []
    splits: list[str] = []
    skipped: list[SkippedModel] = []
    pending: list[PlannedRun] = []
    sources: dict[str, dict[str, str]] = {}
    """The fingerprints of each split's dataset, by split name."""
    code: str | None = None
    modules: dict[str, str] = {}
    """`code` and `modules` are those of `RunRecord`, as of the latest `run`."""
    stamp: str | None = None
    """A hash of the inputs of the latest `run`, if that completed."""

    def has_newer_code(self, run: RunRecord) -> bool:
        """Return whether the shiftrec code behind `run` had changed by the latest `run` call."""
        has_other_shared_code = len({run.code, self.code} - {None}) > 1
        return has_other_shared_code or any(
            self.modules.get(name, digest) != digest for name, digest in run.modules.items()
        )


class AuditFinding(Record):
    """One row of a split's audit."""

    check: str
    status: str
    value: int | float | None = None
    detail: str


class SeverityRecord(Record):
    """The size of the shift at one severity."""

    severity: float | None
    degree_ratio: float | None


class SplitRecord(Record):
    """The content of split.json. docs/shifts.md describes each key."""

    dataset: str
    shift: str
    seed: int
    simulated: bool
    settings: dict[str, Any]
    matched: bool
    cut: float | None
    refits: bool
    source_counts: dict[str, int]
    iid_test_known: bool = True
    source_fingerprints: dict[str, str] = {}
    notes: list[tuple[str, str, str]] = []
    severity: float | None
    noise: str | None
    fingerprint: str
    side_fingerprint: str
    counts: dict[str, int]
    measures: dict[str, int | float | None]
    by_severity: list[SeverityRecord] = []
    no_drop_reason: str | None = None
    audit: list[AuditFinding] = []
    citations: list[Citation]
    parts: list[str]
    side: list[str]
    has_candidates: bool
