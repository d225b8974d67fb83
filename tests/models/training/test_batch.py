import pytest
import torch


@pytest.mark.parametrize(
    ("size", "sample_count", "expected_set_count"), [(10, 3, 6), (50, 8, 4), (500, 8, 2)]
)
def test_sample_disjoint_node_sets_alternates_users_and_items_without_duplicates(
    build_model, community_data, sample_batch, size, sample_count, expected_set_count
):
    positives = sample_batch(build_model("mf", community_data)).positives
    node_sets = positives.sample_disjoint_node_sets(size, sample_count)
    users, items = torch.cat(node_sets[::2]), torch.cat(node_sets[1::2])
    max_count = size * expected_set_count // 2
    assert len(node_sets) == expected_set_count
    assert users.max() < community_data.n_users <= items.min()
    assert len(users.unique()) == len(users) == min(community_data.n_users, max_count)
    assert len(items.unique()) == len(items) == min(community_data.n_items, max_count)
