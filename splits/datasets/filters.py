"""The filters that reduce raw interactions to distinct positive pairs."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.arrays import BoolArray
from ...common.errors import ShiftrecError
from ..dataset import Dataset, SideInformation
from ..interactions import (
    PAIR_COLUMNS,
    compute_pair_keys,
    count_degrees,
    is_warm,
    merge_duplicates,
    sort_pairs,
)
from ..invariants import count_duplicates
from ..k_core import find_k_core
from ..readers.interactions import concat_interactions
from .options import ReadOptions

logger = logging.getLogger(__name__)


def apply_filters(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Apply `min_rating`, `linked_only`, deduplication and `core`, in that order.

    Args:
        dataset: The dataset as read. Its frames may have duplicates and a `rating` column.
    Returns:
        The filtered dataset, whose `counts` has the number of rows that each filter removed.
    Raises:
        ShiftrecError: If a filter removes every interaction, or `min_rating` has no rating column.
    """
    interactions, min_rating = dataset.log, options.min_rating
    counts = {"rows_read": len(interactions), **_check_ratings(dataset, min_rating)}

    def record_filter(count_key: str, remaining: pd.DataFrame, hint: str = "") -> pd.DataFrame:
        if remaining.empty:
            raise ShiftrecError(
                f"None of the {len(interactions):,} interactions of {dataset.name} remains. {hint}"
            )
        counts[count_key] = len(interactions) - len(remaining)
        return remaining

    interactions = record_filter(
        "removed_by_rating",
        _select_positives(interactions, min_rating),
        "Lower `min_rating` or check `rating_column`: a rating of 0 or less is never a positive.",
    )
    if options.linked_only:
        linked = interactions[interactions["item"].isin(list_linked_items(dataset.side))]
        hint = "`linked_only` requires a `kg` that contains the items."
        interactions = _remove_unused_ids(record_filter("removed_unlinked", linked, hint))
    interactions = record_filter("repeats_merged", merge_duplicates(sort_pairs(interactions)))
    partitions = {
        name: _restrict_to_ids(_select_positives(partition, min_rating), interactions)
        for name, partition in dataset.given.items()
    }
    outside_core = {}
    if options.core:
        unfiltered = {"log": interactions, **partitions}
        k_core = interactions[find_k_core(interactions, options.core)]
        hint = f"Lower `core`: the {options.core}-core is empty."
        interactions = record_filter("removed_by_core", k_core, hint)
        outside_core = {name: frame[~is_warm(frame, k_core)] for name, frame in unfiltered.items()}
    if partitions:
        # `log` concatenates the partitions, so a pair in two of them is not counted as a duplicate.
        duplicate_count = sum(count_duplicates(sort_pairs(frame)) for frame in partitions.values())
        counts["overlap_between_parts"] = counts["repeats_merged"] - duplicate_count
        counts["repeats_merged"] = duplicate_count
    interactions = _remove_unused_ids(interactions)
    counts["pairs"] = len(interactions)
    counts |= {f"{column}s": len(interactions[column].cat.categories) for column in PAIR_COLUMNS}
    if (unbiased := dataset.unbiased) is not None:
        counts["unbiased_rows"] = len(unbiased)
        counts["shared_with_unbiased"] = _count_common_pairs(dataset.log, unbiased)
        if "relevant" not in unbiased:
            unbiased = _label_relevance(unbiased, min_rating, dataset.name)
    return replace(
        dataset,
        log=interactions,
        given={name: _restrict_to_ids(frame, interactions) for name, frame in partitions.items()},
        unbiased=unbiased,
        counts={**dataset.counts, **counts},
        linked_only=options.linked_only,
        core=options.core,
        outside_core=outside_core,
    )


def list_linked_items(side: SideInformation) -> pd.Index:
    """Return the ids that can denote an item in the knowledge graph.

    These are the items that `side.item_entities` links to an entity of the graph, or, without such
    links, all entities.
    """
    if side.knowledge is None:
        return pd.Index([], dtype="str")
    endpoints = [side.knowledge[column].astype("str") for column in ("head", "tail")]
    entities = pd.Index(pd.concat(endpoints)).unique()
    if (links := side.item_entities) is None:
        return entities
    return pd.Index(links["item"][links["entity"].isin(entities)].astype("str"))


def _check_ratings(dataset: Dataset, min_rating: float | None) -> dict[str, int]:
    """Warn about missing and zero ratings, and return the count of missing ones if it is not 0."""
    if "rating" not in dataset.log:
        if min_rating is not None:
            raise ShiftrecError(
                f"{dataset.name} has no ratings. Omit `min_rating={min_rating:g}`, or set "
                "`rating_column`."
            )
        return {}
    ratings = dataset.log["rating"]
    if unrated_count := int(ratings.isna().sum()):
        action = "kept" if min_rating is None else "dropped"
        logger.warning(
            "%s: %d rows have no rating, and are %s.", dataset.name, unrated_count, action
        )
    if (zero_count := int((ratings == 0).sum())) and (min_rating or 0) <= 0:
        logger.warning(
            "%s: %d rows are rated 0, and are dropped. If 0 denotes an unrated interaction, pass "
            "`rating_column='none'` to keep every row.",
            dataset.name,
            zero_count,
        )
    return {"unrated_rows": unrated_count} if unrated_count else {}


def _is_positive(interactions: pd.DataFrame, min_rating: float | None) -> BoolArray:
    """Return the mask of positives. A missing rating is positive only without `min_rating`."""
    if "rating" not in interactions:
        return np.ones(len(interactions), bool)
    ratings = interactions["rating"].to_numpy()
    return ~(ratings <= 0) if min_rating is None else (ratings > 0) & (ratings >= min_rating)


def _select_positives(interactions: pd.DataFrame, min_rating: float | None) -> pd.DataFrame:
    is_positive = _is_positive(interactions, min_rating)
    return interactions.drop(columns="rating", errors="ignore")[is_positive]


def _label_relevance(
    unbiased: pd.DataFrame, min_rating: float | None, dataset_name: str
) -> pd.DataFrame:
    """Return each exposed pair once. It is `relevant` if any of its rows is a positive."""
    if "rating" in unbiased and unbiased["rating"].nunique() > 2 and min_rating is None:
        logger.warning(
            "%s: every exposed rating above 0 is relevant, because `min_rating` is not set.",
            dataset_name,
        )
    labeled = unbiased[PAIR_COLUMNS].assign(relevant=_is_positive(unbiased, min_rating))
    return labeled.groupby(PAIR_COLUMNS, observed=True, as_index=False)["relevant"].any()


def _count_common_pairs(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """Return the number of distinct pairs that are in both frames, whose categories may differ."""
    keys = compute_pair_keys(concat_interactions([first[PAIR_COLUMNS], second[PAIR_COLUMNS]]))
    first_keys, second_keys = np.split(keys, [len(first)])
    return int(pd.Index(second_keys).unique().isin(first_keys).sum())


def _remove_unused_ids(interactions: pd.DataFrame) -> pd.DataFrame:
    """Remove the user and item categories that have no interaction."""
    columns = {}
    for column in PAIR_COLUMNS:
        ids = interactions[column].cat
        columns[column] = ids.set_categories(
            ids.categories[count_degrees(interactions, column) > 0]
        )
    return interactions.assign(**columns).reset_index(drop=True)


def _restrict_to_ids(partition: pd.DataFrame, interactions: pd.DataFrame) -> pd.DataFrame:
    """Give `partition` the categories of `interactions`, and drop the rows that have other ids."""
    columns = {
        column: partition[column].cat.set_categories(interactions[column].cat.categories)
        for column in PAIR_COLUMNS
    }
    return partition.assign(**columns).dropna(subset=PAIR_COLUMNS, ignore_index=True)
