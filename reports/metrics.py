"""The descriptors and display names of the metrics in stored runs."""

from collections.abc import Iterable, Mapping

from ..common.records import MetricDescriptor, RunRecord
from ..metrics.names import DEFAULT_CUTOFF, format_metric_name, parse_metric_name
from ..metrics.registry import get_built_in_descriptors

Descriptors = Mapping[str, MetricDescriptor]


def collect_descriptors(records: Iterable[RunRecord] = ()) -> Descriptors:
    """Return the descriptors by family: the built-in metrics, then the plug-ins of `records`."""
    descriptors = dict(get_built_in_descriptors())
    plugins = {family: value for record in records for family, value in record.metrics.items()}
    for family in sorted(plugins.keys() - descriptors.keys()):
        display = plugins[family].display
        if any(display == other.display for other in descriptors.values()):
            display = f"{display} ({family})"
        descriptors[family] = plugins[family].model_copy(update={"display": display})
    return descriptors


def get_family(metric: str) -> str:
    """Return the metric's name without its cut-off, as in "recall"."""
    return parse_metric_name(metric)[0]


def get_cutoff(metric: str) -> int:
    """Return the cut-off in the name `metric`, or `DEFAULT_CUTOFF` if it has none."""
    return parse_metric_name(metric)[1] or DEFAULT_CUTOFF


def replace_family(metric: str, family: str) -> str:
    """Return the name of the metric `family` at the cut-off of `metric`."""
    return format_metric_name(family, get_cutoff(metric))


def format_metric_label(metric: str, descriptors: Descriptors) -> str:
    """Return the display name of `metric`, as in "NDCG@20" for "ndcg@20"."""
    family, cutoff = parse_metric_name(metric)
    return format_metric_name(
        descriptors[family].display if family in descriptors else family, cutoff
    )
