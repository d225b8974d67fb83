"""The unit of a report: the models on one split under one selection criterion."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import nan

import pandas as pd

from ..common.records import PROBLEMS
from .inference import Inference, compute_inference
from .metrics import Descriptors, format_metric_label
from .problems import list_run_problems
from .runs import Run, StoredSplit, read_parquet
from .statistics import compute_drop
from .user_scores import TestSetKey

SCORE_COLUMNS = ["iid", "iid_sd", "ood", "ood_sd"]
COST_FIELDS = {
    "trials",
    "steps",
    "fit_seconds",
    "inference_seconds",
    "parameter_count",
    "peak_memory_bytes",
    "peak_device_memory_bytes",
}
SANITY_BASELINES = frozenset({"random", "pop"})


@dataclass(frozen=True, eq=False)
class Comparison:
    """The runs on one split under one selection criterion.

    In every frame, `model` is the display name, and a `_sd` column is the standard deviation over
    seeds, which is NaN for one seed.
    """

    split: StoredSplit
    selection: str
    runs: dict[str, list[Run]]
    """The finished runs of each model, sorted by seed."""
    failures: dict[str, list[Run]]
    """The failed and the unfinished runs of each model."""
    metrics: tuple[str, ...]
    """The primary metric, followed by any secondary metric."""
    baseline: str | None
    descriptors: Descriptors
    """The descriptors of the built-in metrics and of the runs' plug-in metrics, by family."""
    declared_primary: frozenset[str] = frozenset()
    """The labels that the studies declared as `primary_comparisons`."""

    @property
    def metric(self) -> str:
        """The primary metric, which ranks the models."""
        return self.metrics[0]

    @property
    def is_requested(self) -> bool:
        """False if the scores for `selection` are a by-product of runs for another criterion."""
        return not self.runs or any(
            self.selection in run.requested_selections for run in self.finished_runs
        )

    @property
    def finished_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    @property
    def stored_metrics(self) -> list[str]:
        """The sorted names of the metrics that at least one run has."""
        return sorted(self.means["metric"].unique())

    @cached_property
    def means(self) -> pd.DataFrame:
        """All mean scores. Columns: model, metric, matched, severity, iid, iid_sd, ood, ood_sd."""
        keys = ["model", "metric", "matched", "severity"]
        if not self.runs:
            return pd.DataFrame(columns=[*keys, *SCORE_COLUMNS]).astype(
                dict.fromkeys(SCORE_COLUMNS, float)
            )
        rows = pd.concat([run.scores.assign(model=run.name) for run in self.finished_runs])
        rows = rows[rows["selection"] == self.selection]
        for kind in ("iid", "ood"):
            rows[kind] = rows["value"].where(rows["test"] == kind)
        means = rows.groupby(keys, dropna=False)[["iid", "ood"]].agg(["mean", "std"])
        return means.set_axis(SCORE_COLUMNS, axis=1).reset_index()

    @cached_property
    def is_matched(self) -> bool:
        """Whether the primary scores are those of matched test sets."""
        return bool(self.means["matched"].any())

    @cached_property
    def primary_test(self) -> TestSetKey:
        """The test set that ranks the models: the OOD test set, if there is one."""
        has_ood = not self.runs or self._select_means(self.metric)["ood"].notna().any()
        severity = self.split.severity if self.is_matched else None
        return TestSetKey("ood" if has_ood else "iid", self.is_matched, severity)

    @property
    def primary_test_label(self) -> str:
        return self.split.get_test_label(self.primary_test.kind)

    @cached_property
    def ranking(self) -> list[str]:
        """The models by descending primary score, followed by those without a finished run."""
        scores = self._select_means(self.metric).reindex(sorted(self.runs))[self.primary_test.kind]
        ranked_names = scores.sort_values(ascending=False, kind="stable").index
        return [*ranked_names, *sorted(set(self.failures) - set(self.runs))]

    @property
    def no_drop_reason(self) -> str | None:
        """The reason why the drop is undefined, or None if it is defined."""
        if reason := self.split.record.no_drop_reason:
            return reason
        return None if self.is_matched else "There are no matched test sets."

    @cached_property
    def primary_models(self) -> list[str]:
        """The models whose tests against the baseline form Holm's family, in rank order."""
        labels = {name: runs[0].model for name, runs in self.runs.items() if name != self.baseline}
        primary = self.declared_primary or set(labels.values()) - SANITY_BASELINES
        return [name for name in self.ranking if labels.get(name) in primary]

    @cached_property
    def inference(self) -> Inference:
        """The confidence intervals, and the significance tests against the baseline."""
        has_drops = self.no_drop_reason is None
        return compute_inference(
            self.runs,
            self.selection,
            self.metrics,
            self.primary_test,
            self.baseline,
            has_drops,
            self.primary_models,
        )

    def format_metric(self, metric: str | None = None) -> str:
        """Return the display name of `metric`, by default of the primary metric."""
        return format_metric_label(metric or self.metric, self.descriptors)

    def get_tests(self, metric: str) -> pd.DataFrame:
        """Return the rows of `inference.tests` for `metric`."""
        return self.inference.tests[self.inference.tests["metric"] == metric]

    def count_problems(self, name: str, severity: float | None = None) -> dict[str, int]:
        """Return how many runs of the model `name` have each problem.

        Args:
            severity: The severity of the selected checkpoints. By default, the primary severity.
        """
        severity = self.split.severity if severity is None else severity
        if (name, severity) not in self._problem_counts:
            counts = Counter(
                problem
                for run in [*self.runs.get(name, ()), *self.failures.get(name, ())]
                for problem in list_run_problems(run, self.selection, severity)
            )
            self._problem_counts[name, severity] = {
                problem: counts[problem] for problem in PROBLEMS if counts[problem]
            }
        return self._problem_counts[name, severity]

    @cached_property
    def _problem_counts(self) -> dict[tuple[str, float | None], dict[str, int]]:
        return {}

    def get_scores(self, metric: str | None = None, matched: bool | None = None) -> pd.DataFrame:
        """Return the mean scores at the primary severity, in rank order.

        Args:
            metric: A stored metric. By default, the primary metric.
            matched: Whether to use the matched test sets. By default, if the split has them.

        Returns:
            A frame with the columns model, iid, iid_sd, ood and ood_sd.
        """
        scores = self._select_means(metric or self.metric, matched)[SCORE_COLUMNS]
        return scores.reindex(self.ranking).rename_axis("model").reset_index()

    def drops(self, metric: str | None = None) -> pd.DataFrame:
        """Return the matched scores and the drop at every severity, in rank order.

        Returns:
            A frame with the columns model, severity, iid, iid_sd, ood, ood_sd, drop, low and high.
            `low` and `high` bound the drop's 95% interval, and are NaN unless `metric` is one of
            `metrics`.
        """
        means = self.means
        rows = means[means["matched"] & (means["metric"] == (metric or self.metric))]
        rows = rows.merge(self.inference.intervals, how="left")
        pairs = zip(rows["iid"], rows["ood"], strict=True)
        rows["drop"] = nan if self.no_drop_reason else [compute_drop(*pair) for pair in pairs]
        columns = ["model", "severity", *SCORE_COLUMNS, "drop", "low", "high"]
        return self.sort_by_rank(rows)[columns]

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """Return the scores and the drop at the primary severity, in rank order.

        Returns:
            A frame with the columns model, iid, iid_sd, ood, ood_sd, drop, low and high. The last
            three are NaN if the drop is undefined.
        """
        scores = self.get_scores(metric)
        if self.no_drop_reason:
            return scores.assign(drop=nan, low=nan, high=nan)
        drops = select_severity(self.drops(metric), self.split.severity)
        return scores.merge(drops[["model", "drop", "low", "high"]], how="left")

    def compute_costs(self) -> pd.DataFrame:
        """Return each model's median costs. A median is robust to a first run that compiles code.

        Returns:
            A frame with the columns model, seeds, link_auc and those in `COST_FIELDS`.
        """
        rows = [
            run.record.model_dump(include=COST_FIELDS)
            | {"link_auc": run.record.diagnostics.get("link_auc")}
            for run in self.finished_runs
        ]
        names = pd.Index([run.name for run in self.finished_runs], name="model")
        by_model = pd.DataFrame(rows, index=names, dtype=float).groupby("model")
        return by_model.median().assign(seeds=by_model.size()).reset_index()

    def stored(self, file: str) -> pd.DataFrame:
        """Return the rows of one Parquet file of each run that has the file.

        Args:
            file: The name without its suffix, such as "groups", "curve" or "sweep".

        Returns:
            The file's columns, with model, seed and validation_metric (a display name) added.
            Rows of other selection criteria are omitted.
        """
        frames = [
            read_parquet(path).assign(
                model=run.name,
                seed=run.seed,
                validation_metric=self.format_metric(run.record.validation_metric),
            )
            for run in self.finished_runs
            if (path := run.directory / f"{file}.parquet").exists()
        ]
        rows = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        return rows[rows["selection"] == self.selection] if "selection" in rows else rows

    def sort_by_rank(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows` stably sorted by the position of their `model` in `ranking`."""
        ranks = {name: rank for rank, name in enumerate(self.ranking)}
        sorted_rows = rows.sort_values("model", key=lambda names: names.map(ranks), kind="stable")
        return sorted_rows.reset_index(drop=True)

    def _select_means(self, metric: str, matched: bool | None = None) -> pd.DataFrame:
        matched = self.is_matched if matched is None else matched
        means = self.means
        rows = means[(means["matched"] == matched) & (means["metric"] == metric)]
        return select_severity(rows, self.split.severity if matched else None).set_index("model")


def select_severity(rows: pd.DataFrame, severity: float | None) -> pd.DataFrame:
    """Return the rows with `severity`, where None selects NaN."""
    return rows[rows["severity"].isna() if severity is None else rows["severity"] == severity]
