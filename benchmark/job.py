"""A job, which is one run or one tuning trial, with its cache keys and its result."""

import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..common.records import RunRecord, TrialRecord
from ..common.registry import ResolvedClass
from ..common.source_code import hash_values
from ..metrics.registry import ValidationMetric, describe_metrics
from .code_hashes import hash_shared_code, hash_training_code

if TYPE_CHECKING:
    from ..models.spec import ModelSpec
    from ..splits import Split

LIBRARIES = ("shiftrec", "torch", "dgl", "numpy", "scipy", "pandas", "numba", "optuna")


def format_directory_name(*labels: object, key: str) -> str:
    """Return a readable name that is safe for any `labels`, and that `key` makes unique."""
    slugs = (re.sub(r"[^a-z0-9+]+", "_", str(label).lower()).strip("_")[:32] for label in labels)
    return "-".join([*filter(None, slugs), key])


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed `LIBRARIES`."""
    installed = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
    return {"python": platform.python_version(), **installed}


@dataclass(frozen=True)
class SplitId:
    """The identity of a split in a results directory. The fields are keys of `RunRecord`."""

    split: str
    """The name of the split's directory."""
    dataset: str
    shift: str
    noise: str | None
    fingerprint: str
    side_fingerprint: str
    split_seed: int

    @classmethod
    def from_split(cls, split: "Split") -> "SplitId":
        fingerprints = split.fingerprint, split.side_fingerprint
        fields = split.dataset, split.shift, split.noise, *fingerprints, split.seed
        key = hash_values(fields, split.settings)
        return cls(format_directory_name(split.dataset, split.shift, key=key), *fields)

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.dataset, self.shift, self.noise]))


@dataclass(frozen=True, eq=False)
class Job:
    """One model on one split with one seed."""

    label: str
    untuned_spec: "ModelSpec"
    split_id: SplitId
    seed: int
    selections: tuple[str, ...]
    """The selections that the job evaluates. The first one was requested."""
    validation_metric: ValidationMetric
    engine: str
    device: str
    draws: int
    cutoffs: tuple[int, ...]
    plugin_metrics: tuple[ResolvedClass, ...]
    trial_count: int
    modules_by_class: Mapping[ResolvedClass, dict[str, str]]
    """The hashes of the built-in method modules that each of the job's classes uses."""
    keep_weights: bool = True
    tuned_settings: dict[str, Any] = field(default_factory=dict)
    trials: tuple[TrialRecord, ...] = ()
    """The trials of which `tuned_settings` was the best."""
    is_trial: bool = False
    """A trial computes a validation score, and never ranks a test."""
    code_hash: str = field(default_factory=hash_shared_code)

    def __str__(self) -> str:
        kind = "trial" if self.is_trial else f"seed {self.seed}"
        return f"{self.label} on {self.split_id} ({kind})"

    @cached_property
    def spec(self) -> "ModelSpec":
        return self.untuned_spec.apply_settings(self.tuned_settings)

    @cached_property
    def training_spec(self) -> "ModelSpec":
        return self.spec.remove_score_adjustment()

    @property
    def training_seed(self) -> int:
        return 0 if self.training_spec.is_deterministic else self.seed

    @cached_property
    def module_hashes(self) -> dict[str, str]:
        """The hashes of the built-in method modules that the job uses."""
        return self._merge_module_hashes(self.modules_by_class)

    @cached_property
    def training_name(self) -> str:
        """The training's cache key. Jobs with equal keys share one fitted model."""
        spec, split_id = self.training_spec, self.split_id
        key = hash_values(
            self._describe_training(spec),
            spec.training_settings,
            split_id.split,
            self.training_seed,
            sorted(self.selections),
        )
        labels = split_id.dataset, split_id.shift, spec.name, self.training_seed
        return format_directory_name(*labels, key=key)

    @cached_property
    def config_hash(self) -> str:
        """A hash that is equal for the runs that may share a label on one split."""
        search_space = self.untuned_spec.search_space if self.trial_count else None
        metrics = [(metric.name, metric.code_hash) for metric in self.plugin_metrics]
        evaluation = self.code_hash, self.module_hashes, self.draws, self.cutoffs, metrics
        return hash_values(self._model_config, evaluation, self.trial_count, search_space)

    @cached_property
    def name(self) -> str:
        """The evaluation's cache key, which names the directory of the run or trial."""
        # A trial's key omits the trial count and the evaluation, so that changing them reuses it.
        config = self._model_config if self.is_trial else self.config_hash
        split_id, selections = self.split_id, self.selections
        key = hash_values(
            config, self.tuned_settings, self.label, split_id.split, self.seed, selections
        )
        return format_directory_name(
            split_id.dataset, split_id.shift, self.label, self.seed, key=key
        )

    def create_record(self, **values: Any) -> RunRecord:
        """Return the part of run.json that is known before training, with further `values`."""
        spec, is_variant = self.spec, self.label != self.spec.name
        return RunRecord(
            **vars(self.split_id),
            model=self.label,
            display=self.label if is_variant else spec.display,
            variant_of=spec.name if is_variant else None,
            citations=list(spec.citations),
            seed=self.seed,
            selection=self.selections[0],
            rules=sorted(self.selections),
            validation_metric=self.validation_metric.name,
            recipe=spec.recipe,
            settings=spec.settings,
            tunable=bool(self.untuned_spec.search_space),
            trials=self.trial_count,
            tuned=self.tuned_settings,
            search=list(self.trials),
            draws=self.draws,
            cutoffs=list(self.cutoffs),
            metrics=describe_metrics(self.plugin_metrics),
            device=self.device,
            setup=self.config_hash,
            code=self.code_hash,
            modules=self.module_hashes,
            source_files=list_source_hashes(self.modules_by_class),
            training=self.training_name,
            **values,
        )

    def _merge_module_hashes(self, classes: Iterable[ResolvedClass]) -> dict[str, str]:
        return {n: h for resolved in classes for n, h in self.modules_by_class[resolved].items()}

    @cached_property
    def _model_config(self) -> tuple[object, ...]:
        spec = self.untuned_spec
        return self._describe_training(spec), spec.settings, spec.strengths

    def _describe_training(self, spec: "ModelSpec") -> tuple[object, ...]:
        """Return the code and the options, other than settings, that determine a training."""
        classes = *spec.classes, self.validation_metric.metric
        return (
            [(each.name, each.cls.__qualname__, each.code_hash) for each in classes],
            self._merge_module_hashes(classes),
            hash_training_code(),
            self.validation_metric.cutoff,
            spec.recipe,
            self.engine,
            self.device,
        )


def list_source_hashes(classes: Iterable[ResolvedClass]) -> dict[str, str]:
    """Return the hash of each source file of the plug-ins among `classes`, by path."""
    return {file.path: file.hash for resolved in classes for file in resolved.source_files}


@dataclass(frozen=True, eq=False)
class JobResult:
    """The content of a run's or a trial's directory."""

    record: RunRecord
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Further files, by their path in the directory."""
