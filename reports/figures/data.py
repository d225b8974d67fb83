"""The data selections that several figures share."""

import pandas as pd

from ..comparison import Comparison
from ..metrics import get_cutoff


def select_primary_scores(comparison: Comparison) -> pd.DataFrame:
    """Return `Comparison.get_scores`, with the primary test set's columns as `value` and `sd`."""
    kind = comparison.primary_test.kind
    return comparison.get_scores().rename(columns={kind: "value", f"{kind}_sd": "sd"})


def average_by_test(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the means of `value` over seeds, with the columns `keys`, iid and ood."""
    means = rows.groupby([*keys, "test"])["value"].mean().unstack()
    return means.reindex(columns=["iid", "ood"]).reset_index()


def select_group_scores(comparison: Comparison, grouping: str) -> pd.DataFrame | None:
    """Return the mean scores of one grouping, at the stored cut-off nearest to the primary one.

    Returns:
        A frame with the columns model, metric, position, group, iid and ood, in rank order, or
        None if the grouping has fewer than two groups.
    """
    rows = comparison.stored("groups")
    if rows.empty:
        return None
    cutoff = get_cutoff(comparison.metric)
    metric = min(sorted(rows["metric"].unique()), key=lambda name: abs(get_cutoff(name) - cutoff))
    rows = rows[(rows["metric"] == metric) & (rows["by"] == grouping)]
    if rows["position"].nunique() < 2:
        return None
    return comparison.sort_by_rank(average_by_test(rows, ["model", "metric", "position", "group"]))
