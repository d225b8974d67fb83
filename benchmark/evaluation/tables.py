"""The tables that a run stores. docs/results-directory.md describes their columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...models.ranking import NO_ITEM, Ranking
from ...splits.indexing import IdIndex
from .evaluator import Evaluator

RankingGetter = Callable[[float | None], Ranking]
"""Returns the ranking that is evaluated at a severity. None stands for the primary severity."""
SEVERITY_DTYPE = {"severity": float}


def build_metric_tables(
    evaluator: Evaluator, by_selection: Mapping[str, RankingGetter], requested_selection: str
) -> dict[str, pd.DataFrame]:
    """Return the tables `scores`, `per_user`, `groups` and `ranked`, and `ranked_*` for others."""
    means, per_user, groups, tables = [], [], [], {}
    for selection, get_ranking in by_selection.items():
        for test in evaluator.tests.all_tests:
            key = {
                "selection": selection,
                "severity": test.severity,
                "test": test.test,
                "matched": test.matched,
            }
            values = evaluator.compute_metrics(test, get_ranking(test.severity))
            means += [key | row for row in values.means]
            per_user.append(values.per_user.reset_index().assign(**key).astype(SEVERITY_DTYPE))
        ranking = get_ranking(None)
        groups += [
            {"selection": selection} | row for row in evaluator.compute_subgroup_recalls(ranking)
        ]
        name = "ranked" if selection == requested_selection else f"ranked_{selection}"
        tables[name] = _build_list_table(evaluator.tests.id_index, ranking)
    return tables | {
        "scores": pd.DataFrame(means).astype(SEVERITY_DTYPE),
        "per_user": pd.concat(per_user, ignore_index=True),
        "groups": pd.DataFrame(groups).astype(SEVERITY_DTYPE),
    }


def build_sweep_table(
    evaluator: Evaluator, by_strength: Mapping[float, RankingGetter]
) -> pd.DataFrame:
    """Return the metrics of the matched tests at each strength of a score adjustment."""
    rows = [
        (strength, test.severity, test.test, row["metric"], row["value"])
        for strength, get_ranking in by_strength.items()
        for test in evaluator.tests.all_tests
        if test.matched
        for row in evaluator.compute_metrics(test, get_ranking(test.severity)).means
    ]
    columns = ["strength", "severity", "test", "metric", "value"]
    return pd.DataFrame(rows, columns=columns).astype(SEVERITY_DTYPE)


def build_curve_table(curve: list[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each validation and selection criterion."""
    rows = [
        (point["step"], point["seconds"], point["loss"], criterion, score)
        for point in curve
        for criterion, score in (point["scores"] or {None: None}).items()
    ]
    table = pd.DataFrame(rows, columns=["step", "seconds", "loss", "rule", "score"])
    return table.astype({"loss": float, "rule": "str", "score": float})


def _build_list_table(id_index: IdIndex, ranking: Ranking) -> pd.DataFrame:
    user_order = id_index.user_ids.argsort()
    rows, columns = np.nonzero(ranking.lists[user_order] != NO_ITEM)
    users = user_order[rows]
    return pd.DataFrame(
        {
            "user": id_index.user_ids.take(users),
            "rank": columns + 1,
            "item": id_index.item_ids.take(ranking.lists[users, columns]),
        }
    )
