"""Detection and removal of side information that lists held-out (user, item) pairs.

Users, items and entities are often all numbered from 0, so a link can equal a held-out pair by
coincidence. Such matches count only if they are significantly more frequent than expected.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import gammainc

from .dataset import SideInformation
from .interactions import (
    PAIR_COLUMNS,
    compute_pair_keys,
    count_degrees,
    exclude_pairs,
    find_id_indices,
    get_ids,
    is_in_sorted,
    merge_frames,
)
from .partitions import Frames

MIN_EXCESS, MIN_EXCESS_WITH_COVERAGE = 25, 2
"""The minimum ratio of observed to expected matches. Ids that are numbered by community alone can
give a ratio of 5 or more."""
MIN_COVERAGE = 0.4
"""The fraction of the held-out pairs, or of a relation's pairs, for the lower ratio to apply."""
MIN_OBSERVED_FRACTION = 0.9
"""The lower ratio also applies if this fraction of a relation's pairs are interactions."""
MAX_P_VALUE = 1e-6
TOKEN_PATTERN = r"""[^\s,;|\[\]'"]+"""


@dataclass(frozen=True, eq=False)
class SideLeak:
    """A relation or a feature column that lists held-out pairs."""

    source: str
    """A field of `SideInformation`."""
    name: str
    """The relation or the feature column."""
    row_indices: pd.Index
    pair_count: int


def find_side_leaks(side: SideInformation, partitions: Frames) -> list[SideLeak]:
    """Return the relations and feature columns that link users to their held-out items.

    Args:
        partitions: Aligned frames by name. Those whose names end in "_iid" or "_ood" are held out.
    """
    candidates = list(_list_candidate_pairs(side))
    frames = [f[PAIR_COLUMNS] for name, f in partitions.items() if name.endswith(("_iid", "_ood"))]
    if not candidates or not frames:
        return []
    held_out = exclude_pairs(merge_frames(*frames), partitions["train"])
    if held_out.empty:
        return []
    leaks = []
    for source, pairs in candidates:
        pairs = _match_pairs(pairs, partitions["train"], held_out)
        for name, group in pairs.groupby("name", observed=True):
            matches = group[group["is_match"]]
            has_textual_ids = not matches["user"].astype("str").str.isdecimal().all()
            is_conclusive = has_textual_ids and source != "item_features"
            if is_conclusive or _has_excess_matches(group, len(held_out)):
                pair_count = matches["key"].nunique()
                leaks.append(SideLeak(source, str(name), matches.index.unique(), pair_count))
    return leaks


def remove_side_leaks(side: SideInformation, leaks: Sequence[SideLeak]) -> SideInformation:
    """Remove the leaking links, triples and feature columns, and any frame that is then empty."""
    for leak in leaks:
        frame = getattr(side, leak.source)
        if leak.source == "item_features":
            frame = frame.drop(columns=leak.name)
        else:
            frame = frame.drop(index=leak.row_indices, errors="ignore")
        side = replace(side, **{leak.source: frame})
    return SideInformation(
        **{name: frame for name, frame in side.frames.items() if len(frame) and frame.shape[1] > 1}
    )


def _match_pairs(pairs: pd.DataFrame, train: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of known ids, with `key`, `is_match`, `is_train` and `probability`.

    `probability` is that of a match by coincidence, given the degrees in `held_out`.
    """
    users, items = (find_id_indices(pairs[c], get_ids(held_out, c)) for c in PAIR_COLUMNS)
    is_known = (users >= 0) & (items >= 0)
    users, items = users[is_known], items[is_known]
    user_degrees, item_degrees = (count_degrees(held_out, column) for column in PAIR_COLUMNS)
    keys = users * len(item_degrees) + items
    return pairs[is_known].assign(
        key=keys,
        is_match=is_in_sorted(keys, compute_pair_keys(held_out)),
        is_train=is_in_sorted(keys, compute_pair_keys(train)),
        probability=np.minimum(user_degrees[users] * item_degrees[items] / len(held_out), 1),
    )


def _has_excess_matches(pairs: pd.DataFrame, held_out_count: int) -> bool:
    """Return whether one relation's `pairs` match held-out pairs too often for coincidence."""
    distinct = pairs.drop_duplicates("key")
    match_count, expected_count = distinct["is_match"].sum(), distinct["probability"].sum()
    is_observed = pairs["is_match"] | pairs["is_train"]
    has_coverage = (
        match_count >= MIN_COVERAGE * min(len(distinct), held_out_count)
        or is_observed.groupby(pairs["is_reversed"]).mean().max() >= MIN_OBSERVED_FRACTION
    )
    min_count = expected_count * (MIN_EXCESS_WITH_COVERAGE if has_coverage else MIN_EXCESS)
    # The regularized incomplete gamma function is the Poisson survival function.
    return match_count > min_count and gammainc(match_count, expected_count) < MAX_P_VALUE


def _list_candidate_pairs(side: SideInformation) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each source's rows as `name`, `user`, `item` and `is_reversed`, with its index."""
    if side.social is not None:
        yield "social", _orient_edges(side.social.assign(name="links"), "user", "friend")
    if side.knowledge is not None:
        triples = side.knowledge.rename(columns={"relation": "name"})
        pairs = _orient_edges(triples, "head", "tail")
        if side.item_entities is not None:
            links = side.item_entities[["item", "entity"]].astype("str").set_index("entity")
            linked = pairs.rename(columns={"item": "entity"}).join(links, "entity", how="inner")
            pairs = pd.concat([pairs, linked.drop(columns="entity")])
        yield "knowledge", pairs
    if side.item_features is not None:
        features = side.item_features
        for name, values in features.drop(columns=["item", "time"], errors="ignore").items():
            if len(tokens := _extract_tokens(values)):
                pairs = tokens.to_frame("user").join(features["item"])
                yield "item_features", pairs.assign(name=name, is_reversed=False)


def _extract_tokens(values: pd.Series) -> pd.Series:
    """Return the words or integers of a feature column that could be user ids, by row index."""
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.astype(float)
        return numbers[(numbers % 1 == 0) & (numbers.nunique() > 2)].map("{:.0f}".format)
    return values.dropna().astype("str").str.findall(TOKEN_PATTERN).explode().dropna()


def _orient_edges(edges: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Return every edge in both directions."""
    edges = edges.astype({first: "str", second: "str"})
    return pd.concat(
        edges[["name", *columns]]
        .set_axis(["name", *PAIR_COLUMNS], axis=1)
        .assign(is_reversed=columns[0] == second)
        for columns in ([first, second], [second, first])
    )
