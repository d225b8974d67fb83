"""The names of the files and subdirectories of a results directory."""

from dataclasses import dataclass
from pathlib import Path

RUN_FILE, SPLIT_FILE = "run.json", "split.json"
MODEL_SUBDIRECTORY = "model"


@dataclass(frozen=True)
class ResultsLayout:
    """The paths in the results directory `root`. docs/results-directory.md describes them."""

    root: Path

    @property
    def index_path(self) -> Path:
        return self.root / "study.json"

    @property
    def results_path(self) -> Path:
        return self.root / "results.parquet"

    @property
    def lock_path(self) -> Path:
        return self.root / ".lock"

    @property
    def splits_directory(self) -> Path:
        return self.root / "splits"

    @property
    def runs_directory(self) -> Path:
        return self.root / "runs"

    @property
    def trainings_directory(self) -> Path:
        return self.root / "trainings"

    @property
    def trials_directory(self) -> Path:
        return self.root / "trials"

    @property
    def searches_directory(self) -> Path:
        return self.root / "searches"

    @property
    def checkpoints_directory(self) -> Path:
        return self.root / "checkpoints"

    @property
    def tensorboard_directory(self) -> Path:
        return self.root / "tensorboard"

    @property
    def report_directory(self) -> Path:
        return self.root / "report"

    @property
    def outdated_report_directory(self) -> Path:
        return self.root / "report-outdated"
