"""Conversion of a study to splits and jobs. All validation happens here, before any training."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from ..common.errors import ShiftrecError, UnknownNameError
from ..common.records import PlannedRun, SkippedModel
from ..metrics.registry import resolve_plugin_metrics, resolve_validation_metric
from ..splits import Split, TrainingData, UnsupportedShift
from ..splits.indexing import build_training_data
from ..splits.interactions import is_warm
from .code_hashes import hash_used_modules
from .conflicts import extend_cutoffs
from .job import Job, SplitId
from .overrides import ResolvedStudy
from .sources import list_split_sources
from .study import DatasetEntry
from .variants import resolve_variants

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Plan:
    """The splits and jobs of a study."""

    name: str | None
    splits: dict[SplitId, Split] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    """If the study tunes, these jobs do not have their tuned settings yet."""
    skipped: list[SkippedModel] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.name or ", ".join(dict.fromkeys(split_id.dataset for split_id in self.splits))


def create_plan(study: ResolvedStudy, existing_runs: Sequence[PlannedRun] = ()) -> Plan:
    """Make every split of `study`, and list its jobs.

    Args:
        existing_runs: The runs in the results directory, whose cut-offs the jobs keep.
    """
    planner = _Planner(study, existing_runs)
    for source in list_split_sources(study):
        try:
            split = source.create_split()
        except UnsupportedShift as error:
            for variant in planner.variants:
                planner.skip_model(
                    variant.label, source.dataset_name, source.shift_name, str(error)
                )
        else:
            planner.add_split(source.entry, split)
    plan = planner.plan
    if not plan.jobs:
        raise ShiftrecError("\n".join(dict.fromkeys(entry.reason for entry in plan.skipped)))
    for cause, entries in groupby(plan.skipped, "{0.dataset}, {0.shift}. {0.reason}".format):
        logger.warning("Skipping %s on %s", ", ".join(entry.model for entry in entries), cause)
    return plan


class _Planner:
    def __init__(self, study: ResolvedStudy, existing_runs: Sequence[PlannedRun]) -> None:
        self.study, self.existing_runs, self.plan = study, existing_runs, Plan(study.name)
        self.variants = resolve_variants(study)
        labels = {*(variant.label for variant in self.variants), *(r.model for r in existing_runs)}
        # A call that runs a part of a study file keeps the file's declaration.
        for label in sorted(
            set(study.primary_comparisons).difference(labels, study.file_primary_comparisons)
        ):
            raise UnknownNameError("primary comparison", label, labels)
        plugins = resolve_plugin_metrics(study.metrics)
        self.validation_metric = resolve_validation_metric(study.validation_metric, plugins)
        self.plugin_metrics = plugins

    def skip_model(self, label: str, dataset: str, shift: str, reason: str) -> None:
        entry = SkippedModel(model=label, dataset=dataset, shift=shift, reason=reason)
        self.plan.skipped.append(entry)

    def add_split(self, entry: DatasetEntry, split: Split) -> None:
        study, split_id = self.study, SplitId.from_split(split)
        if any(str(other) == str(split_id) for other in self.plan.splits):
            raise ShiftrecError(
                f"The study has two splits of {split_id}, which the results could not distinguish. "
                "List the dataset twice, each time with its own name."
            )
        self.plan.splits[split_id] = split
        is_shared = _can_share_training(study, split, split_id)

        @cache
        def get_training_data() -> TrainingData:
            return build_training_data(split.train, split.side)[0]

        for variant in self.variants:
            spec = variant.build_spec(study, entry)
            if spec.required_inputs and (
                reason := spec.describe_missing_inputs(get_training_data())
            ):
                self.skip_model(variant.label, split.dataset, split.shift, reason)
                continue
            classes = *spec.classes, self.validation_metric.metric, *self.plugin_metrics
            modules_by_class = {resolved: hash_used_modules(resolved) for resolved in classes}
            trial_count = study.trials if spec.search_space else 0
            cutoffs = extend_cutoffs(study.cutoffs, split_id, variant.label, self.existing_runs)
            # Settings that were tuned under one selection give results for that selection only.
            for selections in _group_selections(study.selection, is_shared and not trial_count):
                self.plan.jobs.extend(
                    Job(
                        label=variant.label,
                        untuned_spec=spec,
                        split_id=split_id,
                        seed=seed,
                        selections=selections,
                        validation_metric=self.validation_metric,
                        engine=study.engine,
                        device=study.device,
                        draws=study.draws,
                        cutoffs=cutoffs,
                        plugin_metrics=self.plugin_metrics,
                        trial_count=trial_count,
                        modules_by_class=modules_by_class,
                        keep_weights=study.keep_weights,
                    )
                    for seed in range(study.seeds)
                )


def _can_share_training(study: ResolvedStudy, split: Split, split_id: SplitId) -> bool:
    """Return whether one training serves "iid" and "ood". Reject an unsupported selection."""
    validations = {"iid": [split.valid_iid], "ood": list(split.get_ood_validations().values())}
    is_supported = {
        selection: any(
            is_warm(frame, split.get_selection_train(selection)).any() for frame in frames
        )
        for selection, frames in validations.items()
    }
    for selection in study.selection:
        if not is_supported.get(selection, True):
            alternative = "last" if selection == "iid" else "iid"
            raise ShiftrecError(
                f"`selection={selection!r}` needs an {selection.upper()} validation set, and the "
                f"split of {split_id} has none. Use `selection={alternative!r}`."
            )
    return all(is_supported.values()) and not split.refits


def _group_selections(requested: Sequence[str], is_shared: bool) -> Iterator[tuple[str, ...]]:
    """Yield the selections of each training, with the requested one first."""
    groups = {"iid": ("iid", "ood"), "ood": ("ood", "iid")} if is_shared else {}
    covered: set[str] = set()
    for selection in requested:
        if selection not in covered:
            group = groups.get(selection, (selection,))
            covered.update(group)
            yield group
