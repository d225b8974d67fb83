import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from shiftrec.splits import SideInformation
from shiftrec.splits.indexing import build_training_data

PAIR_SETS = st.sets(st.tuples(*[st.integers(0, 12).map(str)] * 2), min_size=1)


def index_pairs(pairs):
    frame = pd.DataFrame(pairs, columns=["user", "item"])
    return build_training_data(frame.assign(time=frame["item"].astype(float)), SideInformation())


@given(PAIR_SETS)
def test_reordered_indices_decode_to_input_pairs_in_any_row_order(pairs):
    data, id_index = index_pairs(sorted(pairs))
    items = id_index.item_ids[data.items]
    assert set(zip(id_index.user_ids[data.users], items, strict=True)) == pairs
    assert data.times.tolist() == items.astype(float).tolist()
    assert (np.diff(data.users * data.n_items + data.items) > 0).all()
    _, reversed_index = index_pairs(sorted(pairs, reverse=True))
    assert reversed_index.user_ids.equals(id_index.user_ids)
    assert reversed_index.item_ids.equals(id_index.item_ids)


def test_communities_get_contiguous_indices_when_few_edges_connect_them():
    generator = np.random.default_rng(0)
    users = generator.integers(2000, size=40_000)
    is_random = generator.random(len(users)) < 0.02
    communities = np.where(is_random, generator.integers(10, size=len(users)), users % 10)
    items = 10 * generator.integers(100, size=len(users)) + communities
    _, id_index = index_pairs(zip(users.astype(str), items.astype(str), strict=True))
    for ids in (id_index.user_ids, id_index.item_ids):
        assert np.count_nonzero(np.diff(ids.astype(int) % 10)) < 30
