"""The built-in metrics, and the resolution of metric references. Listing imports no metric."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..common.errors import ShiftrecError
from ..common.records import DEFAULT_VALIDATION_METRIC, MetricDescriptor
from ..common.registry import Reference, Registry, RegistryEntry, ResolvedClass
from .names import DEFAULT_CUTOFF, format_metric_name, parse_metric_name

MAX_CUTOFF = 1000

METRICS = Registry(
    kind="metric",
    group="shiftrec.metrics",
    package="shiftrec.metrics",
    base_location="base:Metric",
    base_hint="AccuracyMetric, ListMetric or ExposureMetric from shiftrec.metrics",
    entries={
        "recall": RegistryEntry(
            "Recall", "accuracy:Recall", "Hits in the top K, divided by the user's test items"
        ),
        "ndcg": RegistryEntry(
            "NDCG", "accuracy:NDCG", "Hits in the top K discounted by log2(rank + 1), normalized"
        ),
        "precision": RegistryEntry(
            "Precision", "accuracy:Precision", "Hits in the top K, divided by K"
        ),
        "hit": RegistryEntry(
            "Hit rate", "accuracy:HitRate", "Fraction of the users with a hit in the top K"
        ),
        "mrr": RegistryEntry(
            "MRR", "accuracy:ReciprocalRank", "Reciprocal rank of the first hit in the top K"
        ),
        "map": RegistryEntry(
            "MAP",
            "accuracy:AveragePrecision",
            "Sum of the precision at each hit in the top K, divided by the user's test items",
        ),
        "snips_recall": RegistryEntry(
            "SNIPS recall",
            "debiased:SnipsRecall",
            "Recall@K with inverse propensity weights, on IID tests",
        ),
        "exposed_ndcg": RegistryEntry(
            "Exposed NDCG", "debiased:ExposedNDCG", "NDCG@5 among a user's randomly exposed items"
        ),
        "exposed_auc": RegistryEntry(
            "Exposed AUC", "debiased:ExposedAUC", "AUC among a user's randomly exposed items"
        ),
        "coverage": RegistryEntry(
            "Coverage", "beyond_accuracy:Coverage", "Fraction of the candidates in some top K"
        ),
        "gini": RegistryEntry(
            "Gini", "beyond_accuracy:Gini", "Gini coefficient of the candidates' top K frequencies"
        ),
        "popularity": RegistryEntry(
            "Popularity", "beyond_accuracy:Popularity", "Mean training degree of the top K items"
        ),
        "tail": RegistryEntry(
            "Tail share", "beyond_accuracy:TailFraction", "Fraction of tail items in the top K"
        ),
    },
)


@dataclass(frozen=True)
class ValidationMetric:
    """The accuracy metric and the cut-off by which checkpoints and settings are selected."""

    metric: ResolvedClass
    cutoff: int

    @property
    def name(self) -> str:
        return format_metric_name(self.metric.name, self.cutoff)


def describe_metrics(metrics: Iterable[ResolvedClass]) -> dict[str, MetricDescriptor]:
    """Return the descriptor of each metric, by family."""
    return {m.name: MetricDescriptor(display=m.display, kind=m.cls.kind) for m in metrics}


def get_built_in_descriptors() -> dict[str, MetricDescriptor]:
    """Return the descriptor of each built-in metric by family, in the order of display."""
    return describe_metrics(map(METRICS.resolve_class, METRICS))


def resolve_plugin_metrics(references: Iterable[Reference]) -> tuple[ResolvedClass, ...]:
    """Return the referenced metrics sorted by name, without built-in ones, which every run has."""
    metrics: dict[str, ResolvedClass] = {}
    for metric in map(_resolve_metric, references):
        if metric.code_hash and metrics.setdefault(metric.name, metric).cls is not metric.cls:
            raise ShiftrecError(f"Two metrics are named {metric.name!r}. Rename one class.")
    return tuple(metrics[name] for name in sorted(metrics))


def resolve_validation_metric(
    reference: Reference = DEFAULT_VALIDATION_METRIC, plugins: Sequence[ResolvedClass] = ()
) -> ValidationMetric:
    """Resolve a reference such as "recall@10", "mine.py:Mine@10" or a class.

    Args:
        reference: A metric with an optional cut-off. The default cut-off is 20.
        plugins: Resolved metrics, which `reference` may identify by name.
    """
    family, cutoff = (
        parse_metric_name(reference) if isinstance(reference, str) else (reference, None)
    )
    cutoff = DEFAULT_CUTOFF if cutoff is None else cutoff
    by_name = (plugin for plugin in plugins if plugin.name == str(family).lower())
    metric = next(by_name, None) or _resolve_metric(family)
    if metric.cls.kind != "accuracy" or not 1 <= cutoff <= MAX_CUTOFF:
        raise ShiftrecError(
            f"`validation_metric` must be an accuracy metric with a cut-off from 1 to "
            f"{MAX_CUTOFF}, as in recall@20, not {reference!r}."
        )
    return ValidationMetric(metric, cutoff)


def _resolve_metric(reference: Reference) -> ResolvedClass:
    metric = METRICS.resolve_class(reference)
    if metric.code_hash and metric.name in METRICS:
        raise ShiftrecError(f"{metric.name!r} is the name of a built-in metric. Rename the class.")
    return metric
