import numpy as np
import pandas as pd

from shiftrec.splits import SideInformation
from shiftrec.splits.indexing import build_training_data

INTERACTIONS = [("v", "7", 3), ("u", "b", 2), ("u", "007", 1)]


def build_table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def encode_triples(interactions, **side):
    """Return the triples, with items as ids and other entities as indices, and the graph."""
    data, id_index = build_training_data(interactions, SideInformation(**side))
    graph = data.knowledge
    names = [*id_index.item_ids, *range(data.n_items, graph.n_entities)]
    triples = zip(graph.heads, graph.relations, graph.tails, strict=True)
    return {(names[head], relation, names[tail]) for head, relation, tail in triples}, graph


def test_build_training_data_indexes_only_ids_with_interactions(build_frame):
    frame = build_frame([*INTERACTIONS, ("held", "0", 9)])[:3]
    data, id_index = build_training_data(frame, SideInformation())
    assert (data.n_users, data.n_items, data.matrix.sum()) == (2, 3, 3)
    decoded = id_index.user_ids[data.users], id_index.item_ids[data.items], data.times
    assert set(zip(*decoded, strict=True)) == set(INTERACTIONS)
    users, items = id_index.encode_pairs(build_table("user item", ("v", "0"), ("held", "b")))
    assert (id_index.user_ids[users[0]], id_index.item_ids[items[1]]) == ("v", "b")
    assert (users[1], items[0], users.dtype) == (-1, -1, np.int64)


def test_build_training_data_has_no_times_when_one_is_missing(build_frame):
    data, _ = build_training_data(build_frame([*INTERACTIONS, ("w", "b", None)]), SideInformation())
    assert data.times is None


def test_build_training_data_symmetrizes_links_and_indexes_their_users(build_frame):
    frame = build_frame(INTERACTIONS)
    social = build_table(
        "user friend false",
        ("u", "v", False),
        ("v", "u", False),
        ("v", "v", False),
        ("a", "v", True),
    )
    data, id_index = build_training_data(frame, SideInformation(social=social))
    assert id_index.user_ids[2] == "a"
    assert data.social.T.tolist() == sorted(data.social.T.tolist())
    links = ("".join(id_index.user_ids[link]) for link in data.social.T)
    labeled = sorted(zip(links, id_index.is_noise_link, strict=True))
    assert labeled == [("av", True), ("uv", False), ("va", True), ("vu", False)]
    unlabeled = SideInformation(social=social[["user", "friend"]])
    assert build_training_data(frame, unlabeled)[1].is_noise_link is None


def test_item_is_entity_with_same_id_without_item_entities(build_frame):
    knowledge = build_table("head relation tail", ("b", "r", "x"), ("b", "r", "x"), ("x", "q", "7"))
    triples, graph = encode_triples(build_frame(INTERACTIONS), knowledge=knowledge)
    assert triples == {("b", 1, 3), (3, 0, "7")}
    assert (len(graph.heads), graph.n_entities, graph.n_relations) == (2, 4, 2)


def test_each_item_gets_triples_when_items_share_entity(build_frame):
    knowledge = build_table("head relation tail", ("e", "r", "7"))
    links = build_table("item entity", ("007", "e"), ("b", "e"), ("held", "7"))
    triples, _ = encode_triples(build_frame(INTERACTIONS), knowledge=knowledge, item_entities=links)
    assert triples == {("007", 0, 3), ("b", 0, 3)}


def test_item_features_are_joined_by_id_with_missing_values(build_frame):
    features = build_table("item price", ("b", 2.0), ("held", 9.0), ("7", 1.0))
    side = SideInformation(item_features=features)
    data, id_index = build_training_data(build_frame(INTERACTIONS), side)
    prices = id_index.item_ids.map({"b": 2.0, "7": 1.0})
    pd.testing.assert_frame_equal(data.item_features, pd.DataFrame({"price": prices}))
