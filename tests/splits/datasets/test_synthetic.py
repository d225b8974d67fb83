from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import make_split, simulate
from shiftrec.splits.indexing import build_training_data


def score_by_popularity(data):
    return np.tile(data.item_degrees.astype(float), (data.n_users, 1))


def score_by_similarity(data, item_vectors):
    """Return the sum of each item's cosine similarities to each user's items."""
    normalized = item_vectors / np.linalg.norm(item_vectors, axis=1, keepdims=True)
    return data.matrix @ (normalized @ normalized.T)


def score_by_cooccurrence(data):
    return score_by_similarity(data, data.matrix.T.toarray())


def compute_recalls(split, scorer):
    """Return Recall@20 on the IID test set and on the OOD test set."""
    data, id_index = build_training_data(split.train, split.side)
    scores = scorer(data)
    users, items = id_index.encode_pairs(split.get_seen_pairs())
    scores[users[items >= 0], items[items >= 0]] = -np.inf
    top_items = np.argsort(-scores, axis=1)[:, :20]
    return [
        pd.Series((top_items[users] == items[:, None]).any(axis=1)).groupby(users).mean().mean()
        for users, items in map(id_index.encode_pairs, (split.test_iid, split.test_ood))
    ]


def compute_drop(split, scorer):
    iid_recall, ood_recall = compute_recalls(split, scorer)
    return 1 - ood_recall / iid_recall


@pytest.fixture(scope="module")
def split(simulated_dataset):
    return make_split(simulated_dataset, "popularity")


def test_simulate_returns_long_tailed_dataset_of_requested_size(simulated_dataset):
    degrees = simulated_dataset.log["item"].value_counts()
    assert (simulated_dataset.name, simulated_dataset.simulated) == ("simulated", True)
    assert len(simulated_dataset.log) == pytest.approx(30_000, rel=0.02)
    assert (degrees <= 12).mean() > 0.2
    assert simulated_dataset.side.item_features.dtypes.tolist() == [
        "category",
        float,
        float,
        "category",
        "str",
    ]


def test_simulate_is_deterministic_and_drift_changes_only_timestamps(simulated_dataset):
    pd.testing.assert_frame_equal(simulate().log, simulated_dataset.log)
    pd.testing.assert_frame_equal(
        simulate(drift=0).log[["user", "item"]], simulated_dataset.log[["user", "item"]]
    )
    assert not simulate(seed=1).log["item"].equals(simulated_dataset.log["item"])


@pytest.mark.parametrize("shift", ["temporal", "temporal-user"])
@pytest.mark.parametrize("scorer", [score_by_popularity, score_by_cooccurrence])
def test_simulated_drift_causes_drop_unless_times_are_shuffled(simulated_dataset, shift, scorer):
    assert compute_drop(make_split(simulated_dataset, shift), scorer) > 0.2
    drops = []
    for seed in range(4):
        times = np.random.default_rng(seed).permutation(simulated_dataset.log["time"])
        shuffled = replace(simulated_dataset, log=simulated_dataset.log.assign(time=times))
        drops.append(compute_drop(make_split(shuffled, shift, seed), scorer))
    assert abs(np.mean(drops)) < 0.06


def test_simulate_causes_no_temporal_drop_without_drift():
    drops = [
        compute_drop(make_split(simulate(seed, drift=0), "temporal"), score_by_popularity)
        for seed in range(4)
    ]
    assert abs(np.mean(drops)) < 0.06


def test_simulated_preferences_favor_personalized_scorer_over_popularity(split):
    popularity_recall = compute_recalls(split, score_by_popularity)[0]
    assert compute_recalls(split, score_by_cooccurrence)[0] > 1.4 * popularity_recall


def test_simulated_knowledge_graph_predicts_preferences_better_than_shuffled_one(split):
    def compute_ood_recall(permute_items):
        def score_by_graph(data):
            adjacency = np.zeros((data.knowledge.n_entities,) * 2)
            adjacency[data.knowledge.heads, data.knowledge.tails] = 1
            return score_by_similarity(data, permute_items(adjacency[: data.n_items]))

        return compute_recalls(split, score_by_graph)[1]

    assert compute_ood_recall(np.asarray) > 2 * compute_ood_recall(
        np.random.default_rng(0).permutation
    )


@pytest.mark.parametrize("column", ["tempo", "genre", "description"])
def test_simulated_features_correlate_with_preferences(simulated_dataset, column):
    values = simulated_dataset.side.item_features[column]
    features = values.to_frame() if column == "tempo" else values.astype(str).str.get_dummies(" ")
    vectors = features.to_numpy(float)[simulated_dataset.log["item"].cat.codes]

    def compute_between_user_variance(users):
        return pd.DataFrame(vectors).groupby(users).mean().var().sum()

    users = simulated_dataset.log["user"].cat.codes.to_numpy()
    assert compute_between_user_variance(users) > 1.5 * compute_between_user_variance(
        np.random.default_rng(0).permutation(users)
    )


def test_simulated_friends_have_more_common_items_than_noise_links(simulated_dataset):
    data, id_index = build_training_data(simulated_dataset.log, simulated_dataset.side)
    common_item_counts = (data.matrix @ data.matrix.T).toarray()
    link_overlaps, is_noise = common_item_counts[tuple(data.social)], id_index.is_noise_link
    assert is_noise.mean() == pytest.approx(0.2, abs=0.03)
    assert link_overlaps[~is_noise].mean() > 2 * link_overlaps[is_noise].mean()


def test_inverse_propensity_weights_recover_fully_exposed_statistics():
    dataset = simulate(exposed_per_user=600)
    relevant_pairs = dataset.unbiased[dataset.unbiased["relevant"]]
    popular_items = dataset.log["item"].value_counts().index[:60]
    weights = 1 / dataset.log.merge(dataset.propensities)["propensity"]
    is_popular = dataset.log["item"].isin(popular_items)
    assert weights.sum() == pytest.approx(len(relevant_pairs), rel=0.05)
    assert np.average(is_popular, weights=weights) == pytest.approx(
        relevant_pairs["item"].isin(popular_items).mean(), rel=0.07
    )
    assert is_popular.mean() > 2 * relevant_pairs["item"].isin(popular_items).mean()


def test_simulated_unbiased_sample_is_uncorrelated_with_popularity(
    simulated_dataset, count_rows_by
):
    assert set(count_rows_by(simulated_dataset.unbiased, "user").values()) == {40}
    exposure_counts, interaction_counts = (
        frame["item"].value_counts(sort=False)
        for frame in (simulated_dataset.unbiased, simulated_dataset.log)
    )
    assert abs(exposure_counts.corr(interaction_counts)) < 0.12


@pytest.mark.parametrize(
    ("name", "value"), [("n_users", 10**6), ("n_items", 0), ("drift", -1), ("false_link_share", 1)]
)
def test_simulate_names_argument_that_is_out_of_range(name, value):
    with pytest.raises(ShiftrecError, match=f"Cannot simulate .*`{name}={value}`"):
        simulate(**{name: value})


@pytest.mark.parametrize("seed", range(5))
def test_simulate_returns_valid_propensities_for_small_dataset(seed):
    dataset = simulate(seed, n_users=5, n_items=10)
    assert dataset.propensities["propensity"].between(0, 1, inclusive="right").all()
