"""The evaluator, which computes every metric of every test from ranked lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...common.arrays import FloatArray, IndexArray
from ...common.registry import ResolvedClass
from ...metrics.base import AccuracyMetric, ExposureMetric, ListMetric, TopLists
from ...metrics.names import DEFAULT_CUTOFF, format_metric_name
from ...metrics.registry import METRICS
from ...models.backends.top_k import compute_tie_breakers
from ...models.ranking import NO_ITEM, Ranking
from ...splits import TestSet
from .groups import TAIL_GROUP
from .indexed_tests import IndexedTests, TestKey, get_test_key

Row = dict[str, Any]
MetricType = TypeVar("MetricType")


@dataclass(frozen=True, eq=False)
class MetricValues:
    """The metrics of one ranking on one test."""

    per_user: pd.DataFrame
    """A column for each per-user metric, indexed by user id."""
    means: list[Row]
    """The keys `metric`, `value` and `users`, for each metric."""


class Evaluator:
    """Computes metrics on `tests`, and caches them by ranking.

    Args:
        seed: The seed that breaks ties between the scores of exposed items.
    """

    def __init__(
        self,
        tests: IndexedTests,
        cutoffs: Sequence[int],
        plugin_metrics: Sequence[ResolvedClass],
        seed: int,
    ) -> None:
        self.tests, self.cutoffs, self.seed = tests, cutoffs, seed
        self.primary_cutoff = DEFAULT_CUTOFF if DEFAULT_CUTOFF in cutoffs else max(cutoffs)
        classes = *map(METRICS.resolve_class, METRICS), *plugin_metrics
        self._metrics = {resolved.name: resolved.cls() for resolved in classes}
        self._test_values: dict[tuple[Ranking, TestKey], MetricValues] = {}
        self._list_values: dict[tuple[Ranking, bytes], dict[str, FloatArray]] = {}
        self.compute_subgroup_recalls = cache(self._compute_subgroup_recalls)

    def compute_metrics(self, test: TestSet, ranking: Ranking) -> MetricValues:
        """Return all metrics, with each user's accuracy averaged over the draws of `test`."""
        if (key := (ranking, get_test_key(test))) not in self._test_values:
            self._test_values[key] = self._compute_test_values(test, ranking)
        return self._test_values[key]

    def _list_metrics(self, base: type[MetricType]) -> list[tuple[str, MetricType]]:
        return [
            (name, metric) for name, metric in self._metrics.items() if isinstance(metric, base)
        ]

    def _compute_test_values(self, test: TestSet, ranking: Ranking) -> MetricValues:
        truth, totals = self.tests.get_ground_truth(test), dict[str, FloatArray]()
        for draw in range(len(test.draws)):
            for name, values in self._compute_accuracy(test, draw, ranking):
                totals[name] = totals[name] + values if draw else values
        # List metrics depend only on the users, whom several tests share.
        if (key := (ranking, truth.distinct_users.tobytes())) not in self._list_values:
            self._list_values[key] = dict(self._compute_list_values(ranking, truth.distinct_users))
        list_values = self._list_values[key]
        columns = {name: total / len(test.draws) for name, total in totals.items()}
        columns |= {name: values for name, values in list_values.items() if values.ndim}
        per_user = pd.DataFrame(columns, index=truth.user_ids)
        if test.test == "ood" and not test.matched and self.tests.exposed_pairs["relevant"].any():
            per_user = per_user.join(self._compute_exposure_values(ranking), how="outer")
        means = [
            {"metric": name, "value": values.mean(), "users": user_count}
            for name, values in per_user.items()
            if (user_count := values.count())
        ]
        means += [
            {"metric": name, "value": float(value), "users": len(truth.user_ids)}
            for name, value in list_values.items()
            if not value.ndim
        ]
        return MetricValues(per_user, means)

    def _compute_accuracy(
        self, test: TestSet, draw: int, ranking: Ranking
    ) -> Iterator[tuple[str, FloatArray]]:
        truth = self.tests.get_ground_truth(test, draw)
        weights = self.tests.propensity_model.compute_weights(truth) if test.test == "iid" else None
        for cutoff in self.cutoffs:
            ranked_test = truth.rank_interactions(ranking, cutoff, weights)
            for name, metric in self._list_metrics(AccuracyMetric):
                if metric.is_applicable(ranked_test):
                    yield (
                        format_metric_name(name, cutoff),
                        metric.compute_checked_values(ranked_test),
                    )

    def _compute_list_values(
        self, ranking: Ranking, users: IndexArray
    ) -> Iterator[tuple[str, FloatArray]]:
        tests = self.tests
        items = np.where(users[:, None] >= 0, ranking.lists[users], NO_ITEM)
        properties = (
            tests.item_degrees,
            tests.item_terciles == TAIL_GROUP,
            ~tests.mask.excluded_items,
        )
        for cutoff in self.cutoffs:
            lists = TopLists(items[:, :cutoff], *properties)
            for name, metric in self._list_metrics(ListMetric):
                values = np.asarray(metric.compute_values(lists), float)
                if values.shape not in ((), users.shape):
                    raise ValueError(
                        f"{type(metric).__name__}.compute_values returned shape {values.shape}; "
                        f"expected one number, or one for each of the {len(users)} users."
                    )
                yield format_metric_name(name, cutoff), values

    def _compute_exposure_values(self, ranking: Ranking) -> pd.DataFrame:
        pairs = self.tests.exposed_pairs
        ties = compute_tie_breakers(self.seed, pairs["user"].to_numpy(), pairs["item"].to_numpy())
        pairs = pairs.assign(score=ranking.query_scores, tie=ties)
        pairs = pairs[pairs.groupby("user")["relevant"].transform("any")]
        pairs = pairs.sort_values(["user", "score", "tie"], ascending=[True, False, False])
        per_user = pd.DataFrame(
            {
                format_metric_name(name, metric.cutoff): metric.compute_values(pairs)
                for name, metric in self._list_metrics(ExposureMetric)
            }
        )
        return per_user.set_axis(self.tests.id_index.user_ids[per_user.index].rename("user"))

    def _compute_subgroup_recalls(self, ranking: Ranking) -> list[Row]:
        rows = []
        for test in self.tests.primary_tests.values():
            truth = self.tests.get_ground_truth(test)
            ranked_test = truth.rank_interactions(ranking, self.primary_cutoff)
            for group in self.tests.list_subgroups(test):
                recalls = pd.Series(ranked_test.compute_weighted_recall(group.is_member)).dropna()
                if len(recalls):
                    rows.append(
                        {
                            "severity": test.severity,
                            "test": test.test,
                            "by": group.attribute,
                            "group": group.label,
                            "position": group.index,
                            "metric": format_metric_name("recall", self.primary_cutoff),
                            "value": recalls.mean(),
                            "users": len(recalls),
                        }
                    )
        return rows
