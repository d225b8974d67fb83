"""Datasets of any size, with all side information. No default setting was tuned on them."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS_PER_USER, ROWS_PER_ITEM, USERS_PER_COMMUNITY = 30, 40, 500
CROSS_COMMUNITY_FRACTION = 0.1
WORDS = np.array([f"word{index}" for index in range(500)])


def write_dataset(directory: Path, row_count: int) -> Path:
    """Write CSV files with `row_count` interactions to a new `directory`, and return it.

    Users prefer the items of their own community. Activity and popularity are long-tailed.
    """
    rng = np.random.default_rng(0)
    n_users, n_items = row_count // ROWS_PER_USER, row_count // ROWS_PER_ITEM
    community_count = max(4, n_users // USERS_PER_COMMUNITY)

    def sample_targets(sources: np.ndarray, target_count: int) -> np.ndarray:
        is_random = rng.random(len(sources)) < CROSS_COMMUNITY_FRACTION
        random_communities = rng.integers(community_count, size=len(sources))
        communities = np.where(is_random, random_communities, sources % community_count)
        ranks = (target_count // community_count * rng.random(len(sources)) ** 2.5).astype(int)
        return ranks * community_count + communities

    activity = rng.lognormal(0, 0.7, n_users)
    users = rng.choice(n_users, row_count, p=activity / activity.sum())
    exposed_users, linked_users = rng.integers(n_users, size=(2, row_count // 8))
    items = np.arange(n_items)
    tables = {
        "ratings": {
            "user": users,
            "item": sample_targets(users, n_items),
            "rating": rng.integers(1, 6, row_count),
            "time": rng.integers(1_500_000_000, 1_700_000_000, row_count),
        },
        "exposed": {
            "user": exposed_users,
            "item": rng.integers(n_items, size=len(exposed_users)),
            "rating": rng.integers(2, size=len(exposed_users)),
        },
        "social": {"user": linked_users, "friend": sample_targets(linked_users, n_users)},
        "kg": {
            "head": items.repeat(4),
            "relation": np.tile(np.arange(4), n_items),
            "tail": n_items + sample_targets(items.repeat(4), n_items // 2),
        },
        "item_features": {
            "item": items,
            "genre": items % community_count,
            "title": list(map(" ".join, rng.choice(WORDS, (n_items, 6)))),
        },
    }
    directory.mkdir(parents=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(directory / f"{name}.csv", index=False)
    return directory
