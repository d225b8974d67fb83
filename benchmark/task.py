"""A task: the jobs that share one training, with their inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from .job import Job, JobResult

if TYPE_CHECKING:
    from ..splits import Split


@dataclass(frozen=True, eq=False)
class Task:
    """Jobs with equal training keys. The paths are those of the client."""

    jobs: Sequence[Job]
    split: "Split"
    training_directory: Path
    """The training's entry in the training cache, with one file for each stage."""
    checkpoint_directory: Path
    tensorboard_directory: Path | None = None

    def get_stage_path(self, stage: str) -> Path:
        """Return the path of one stage of the training in the training cache."""
        return self.training_directory / f"{stage}.safetensors"

    def read_cached_stages(self) -> dict[str, bytes]:
        """Return the content of the training's cached stages, by stage."""
        paths = self.training_directory.glob(self.get_stage_path("*").name)
        return {path.stem: path.read_bytes() for path in paths}


@dataclass(frozen=True, eq=False)
class TaskResult:
    """The results of a task's jobs, in their order."""

    job_results: list[JobResult]
    trained_stages: dict[str, bytes] = field(default_factory=dict)
    """The stages to add to the training cache."""
    has_trained: bool = False
