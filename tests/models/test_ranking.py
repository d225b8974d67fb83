import json
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from shiftrec.benchmark import run
from shiftrec.models import ranking
from shiftrec.models.ranking import NO_ITEM, ExclusionMask, Ranker
from shiftrec.models.scorers import InnerProductScorer
from shiftrec.splits import load_dataset, make_split


def create_empty_mask(n_users, n_items):
    return ExclusionMask(csr_array((n_users, n_items), dtype=bool), np.zeros(n_items, bool))


def rank_scores(scores, mask=None, depth=10, seed=0, threads=1):
    ranker = Ranker(mask or create_empty_mask(*scores.shape), depth, seed, threads)
    return ranker.rank_items(lambda users: scores[users], np.arange(len(scores))).lists


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 30), st.sampled_from([3, 1000]))
def test_rank_items_equals_full_sort(seed, n_items, depth, level_count):
    rng = np.random.default_rng(seed)
    levels = np.r_[-np.inf, rng.normal(size=level_count)].astype(np.float32)
    scores = rng.choice(levels, (7, n_items))
    scores[:, rng.integers(n_items)] = np.inf
    is_seen, is_excluded = rng.random(scores.shape) < 0.3, rng.random(n_items) < 0.2
    lists = rank_scores(scores, ExclusionMask(csr_array(is_seen), is_excluded), depth)
    for row, is_candidate, items in zip(scores, ~is_seen & ~is_excluded, lists, strict=True):
        items = items[items != NO_ITEM]
        assert is_candidate[items].all()
        assert len(set(items)) == len(items)
        assert row[items].tolist() == sorted(row[is_candidate], reverse=True)[:depth]


def test_rank_items_breaks_ties_uniformly_by_seed():
    scores = np.zeros((3000, 100), np.float32)
    lists = rank_scores(scores)
    assert np.bincount(lists.ravel()) / 3000 == pytest.approx(np.full(100, 0.1), abs=0.025)
    assert not np.array_equal(lists, rank_scores(scores, seed=1))
    assert np.array_equal(lists[:, :4], rank_scores(scores, depth=4))


def test_rank_items_is_independent_of_threads_block_size_and_global_seed(monkeypatch):
    scores = np.random.default_rng(0).integers(5, size=(50, 200)).astype(np.float32)
    expected = rank_scores(scores)
    monkeypatch.setattr(ranking, "MAX_BLOCK_USERS", 3)
    np.random.seed(123)
    assert np.array_equal(rank_scores(scores, threads=3), expected)


@pytest.mark.parametrize("item", [0, 130, 199])
def test_rank_items_raises_for_nan_score_of_any_item(item):
    scores = -np.arange(200, dtype=np.float32)[None]
    scores[0, item] = np.nan
    with pytest.raises(FloatingPointError, match="NaN"):
        rank_scores(scores)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint32])
def test_rank_items_orders_scores_beyond_float32_precision(dtype):
    scores = (np.arange(200) + 10**9).astype(dtype)[None]
    assert rank_scores(scores)[0].tolist() == list(range(199, 189, -1))


def test_rank_items_raises_for_tied_infinite_scores():
    with pytest.raises(FloatingPointError, match=r"several items the score \+inf"):
        rank_scores(np.array([[1, np.inf, np.inf]], np.float32))


def test_rank_items_raises_when_scorer_exits():
    ranker = Ranker(create_empty_mask(2, 5), 3, 0, 1)
    with pytest.raises(RuntimeError, match="SystemExit"):
        ranker.rank_items(lambda users: sys.exit(), np.arange(2))


def test_rank_items_raises_for_wrong_score_shape():
    ranker = Ranker(create_empty_mask(2, 5), 3, 0, 1)
    with pytest.raises(ValueError, match=r"shape \(2, 4\); expected \(2, 5\)"):
        ranker.rank_items(lambda users: np.zeros((2, 4)), np.arange(2))


def test_rank_items_limits_block_memory_for_large_catalog():
    size, block_sizes = 200_000, []

    def score_users(users):
        block_sizes.append(len(users))
        return np.tile(-np.arange(size, dtype=np.float32), (len(users), 1))

    ranker = Ranker(create_empty_mask(size, size), 3, 0, 1)
    assert (ranker.rank_items(score_users, np.arange(100)).lists[:100] == [0, 1, 2]).all()
    assert max(block_sizes) * size * 4 < 32e6


def test_rank_items_gives_same_lists_and_query_scores_for_tiled_scorer():
    rng = np.random.default_rng(0)
    users, items = (rng.integers(-3, 4, (size, 4)).astype(np.float32) for size in (30, 2500))
    mask = ExclusionMask(csr_array(rng.random((30, 2500)) < 0.2), rng.random(2500) < 0.1)
    query_pairs, scores = np.nonzero(rng.random((30, 2500)) < 0.01), users @ items.T
    tiled, untiled = (
        Ranker(mask, 20, 0, 1).rank_items(scorer, np.arange(30), query_pairs)
        for scorer in (InnerProductScorer(users, items), scores.__getitem__)
    )
    assert np.array_equal(tiled.lists, untiled.lists)
    assert np.array_equal(tiled.query_scores, scores[query_pairs])


def test_retrieve_top_items_keeps_user_order_and_pads_short_lists():
    scores = np.float32([[1, 2, 3], [6, 5, 4], [7, 9, 8]])
    mask = ExclusionMask(csr_array(np.eye(3, dtype=bool)), np.zeros(3, bool))
    ranker = Ranker(mask, 3, 0, 1)
    items, top_scores = ranker.retrieve_top_items(scores.__getitem__, np.array([2, 0]))
    assert items.tolist() == [[1, 0, NO_ITEM], [2, 1, NO_ITEM]]
    assert top_scores.tolist() == [[9, 7, -np.inf], [3, 2, -np.inf]]


def test_run_ranks_all_candidates_and_warns_when_cutoff_exceeds_catalog(tmp_path):
    partitions = {"train": "u,a u,b u,c v,d v,e", "valid_iid": "v,a", "test_iid": "u,d"}
    (tmp_path / "data").mkdir()
    for name, pairs in partitions.items():
        (tmp_path / "data" / f"{name}.csv").write_text("\n".join(["user,item", *pairs.split()]))
    split = make_split(load_dataset(tmp_path / "data"), "given")
    values = run(split, models="pop", out=tmp_path / "out", report=False).set_index("metric").value
    (directory,) = (tmp_path / "out" / "runs").iterdir()
    lists = pd.read_parquet(directory / "ranked.parquet")
    assert sorted(lists.query("user == 'u'").item) == ["d", "e"]
    assert (values["recall@20"], values["precision@20"]) == (1, 1 / 20)
    warnings = json.loads((directory / "run.json").read_text())["flags"]
    assert any("at 20 are uninformative" in warning for warning in warnings)
