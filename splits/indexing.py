"""The mapping from ids to the indices that a model sees. It depends on no held-out data."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..common.arrays import BoolArray, IndexArray
from .dataset import LINK_COLUMNS, SideInformation
from .interactions import (
    PAIR_COLUMNS,
    align_frames,
    find_id_indices,
    get_codes,
    get_ids,
    get_times,
    list_sorted_ids,
    map_categories,
    merge_duplicates,
)
from .locality import reorder_by_community
from .training_data import KnowledgeGraph, TrainingData


@dataclass(frozen=True, eq=False)
class IdIndex:
    """The ids of a `TrainingData`'s users and items, by index."""

    user_ids: pd.Index
    """The users with interactions, followed by those who occur only in the social graph."""
    item_ids: pd.Index
    is_noise_link: BoolArray | None = None
    """The mask of the links of `TrainingData.social` that are noise, if that is known."""
    _lookups: dict[str, tuple[pd.Index, IndexArray]] = field(default_factory=dict, repr=False)

    def encode_pairs(self, frame: pd.DataFrame) -> tuple[IndexArray, IndexArray]:
        """Return the indices of the frame's `user` and `item` columns, with -1 for unknown ids."""
        return self._encode_column(frame, "user"), self._encode_column(frame, "item")

    def _encode_column(self, frame: pd.DataFrame, column: str) -> IndexArray:
        values, lookup = frame[column].astype("category").array, self._lookups.get(column)
        # A split's frames share their categories, so the ids are looked up only once.
        if lookup is None or lookup[0] is not values.categories:
            ids = self.user_ids if column == "user" else self.item_ids
            lookup = values.categories, map_categories(values.categories, ids)
            self._lookups[column] = lookup
        return lookup[1][values.codes]


def build_training_data(
    interactions: pd.DataFrame, side: SideInformation
) -> tuple[TrainingData, IdIndex]:
    """Index the training interactions, and join the side information to them.

    Args:
        interactions: `user`, `item` and, optionally, `time`, in any order and with any duplicates.
        side: Side information without `time` columns.
    """
    (train,) = align_frames({"train": interactions.filter([*PAIR_COLUMNS, "time"])}).values()
    train = reorder_by_community(merge_duplicates(train))
    user_ids, item_ids = get_ids(train, "user"), get_ids(train, "item")
    social = is_noise_link = knowledge = features = None
    if side.social is not None:
        social_ids = list_sorted_ids(side.social[column] for column in LINK_COLUMNS)
        user_ids = user_ids.append(social_ids.difference(user_ids))
        social, is_noise_link = _encode_links(side.social, user_ids)
    if side.knowledge is not None:
        knowledge = _encode_triples(side.knowledge, side.item_entities, item_ids)
    if side.item_features is not None:
        by_item = side.item_features.astype({"item": "str"}).drop_duplicates("item")
        features = by_item.set_index("item").reindex(item_ids).reset_index(drop=True)
    data = TrainingData(
        n_users=len(user_ids),
        n_items=len(item_ids),
        users=get_codes(train, "user").astype(np.int64),
        items=get_codes(train, "item").astype(np.int64),
        times=get_times(train),
        social=social,
        knowledge=knowledge,
        item_features=features,
    )
    return data, IdIndex(user_ids, item_ids, is_noise_link)


def _encode_links(social: pd.DataFrame, user_ids: pd.Index) -> tuple[IndexArray, BoolArray | None]:
    """Return `TrainingData.social` and `IdIndex.is_noise_link`."""
    users, friends = (find_id_indices(social[column], user_ids) for column in LINK_COLUMNS)
    keys = np.stack([users * len(user_ids) + friends, friends * len(user_ids) + users])
    link_keys, is_noise = np.unique(keys[:, users != friends]), None
    if "false" in social:
        is_noise = ~np.isin(link_keys, keys[:, ~social["false"].to_numpy(bool)])
    return np.stack(np.divmod(link_keys, len(user_ids))), is_noise


def _encode_triples(
    triples: pd.DataFrame, item_entities: pd.DataFrame | None, item_ids: pd.Index
) -> KnowledgeGraph:
    entity_ids = list_sorted_ids([triples["head"], triples["tail"]])
    relation_ids = list_sorted_ids([triples["relation"]])
    if item_entities is None:
        item_entities = pd.DataFrame({"item": item_ids, "entity": item_ids})
    item_nodes = pd.DataFrame(
        {
            "node": find_id_indices(item_entities["item"], item_ids),
            "entity": find_id_indices(item_entities["entity"], entity_ids),
        }
    ).query("node >= 0 and entity >= 0")
    other_entities = np.setdiff1d(np.arange(len(entity_ids)), item_nodes["entity"])
    node_count = len(item_ids) + len(other_entities)
    other_nodes = {"node": np.arange(len(item_ids), node_count), "entity": other_entities}
    nodes = pd.concat([item_nodes, pd.DataFrame(other_nodes)])
    encoded = pd.DataFrame(
        {
            "head": find_id_indices(triples["head"], entity_ids),
            "relation": find_id_indices(triples["relation"], relation_ids),
            "tail": find_id_indices(triples["tail"], entity_ids),
        }
    )
    # This is a join because several items can share an entity, and each then gets its triples.
    for column in ("head", "tail"):
        joined = encoded.merge(nodes, left_on=column, right_on="entity")
        encoded = joined.assign(**{column: joined["node"]})[encoded.columns]
    encoded = encoded.drop_duplicates().sort_values(list(encoded.columns))
    heads, relations, tails = (encoded[column].to_numpy(np.int64, copy=True) for column in encoded)
    return KnowledgeGraph(heads, relations, tails, node_count, len(relation_ids))
