"""The simulator's latent factors, and the side information that is generated from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...common.arrays import FloatArray, IndexArray
from ..dataset import SideInformation

GENRES = np.array(
    [
        "blues",
        "choral",
        "disco",
        "folk",
        "funk",
        "gospel",
        "jazz",
        "opera",
        "punk",
        "reggae",
        "salsa",
        "techno",
    ]
)
MOODS = np.array(["bitter", "calm", "dreamy", "fierce", "joyful", "playful", "solemn", "wistful"])
FORMATS = np.array(["album", "anthology", "concert", "demo", "single"])
MAKERS_PER_GENRE = 4
MAKER_COUNT = len(GENRES) * MAKERS_PER_GENRE
COMMUNITY_COUNT = 16
LINK_DRAWS_PER_USER = 4


@dataclass(frozen=True, eq=False)
class LatentFactors:
    """The item attributes and user preferences that generate a simulated dataset."""

    genres: IndexArray
    """Of shape (n_items,), as are `makers` and `moods`."""
    makers: IndexArray
    moods: IndexArray
    styles: FloatArray
    """Continuous attributes of shape (n_items, 2)."""
    communities: IndexArray
    """Of shape (n_users,)."""
    affinity: FloatArray
    """Of shape (n_users, n_items): the sum of a user's preferences for an item's attributes."""

    @property
    def user_ids(self) -> pd.Index:
        return _build_ids("u", len(self.communities))

    @property
    def item_ids(self) -> pd.Index:
        return _build_ids("i", len(self.genres))

    def decode_pairs(self, user_indices: IndexArray, item_indices: IndexArray) -> pd.DataFrame:
        """Return a frame of the categorical `user` and `item` ids at these indices."""
        return pd.DataFrame(
            {
                "user": pd.Categorical.from_codes(user_indices, self.user_ids),
                "item": pd.Categorical.from_codes(item_indices, self.item_ids),
            }
        )


def sample_latent_factors(n_users: int, n_items: int, rng: np.random.Generator) -> LatentFactors:
    """Sample item attributes, and preferences that sum a community term and an individual term."""
    makers = rng.integers(MAKER_COUNT, size=n_items)
    genres = makers // MAKERS_PER_GENRE
    moods = rng.integers(len(MOODS), size=n_items)
    styles = rng.normal(size=(n_items, 2))
    communities = rng.integers(COMMUNITY_COUNT, size=n_users)

    def sample_preferences(value_count: int) -> FloatArray:
        community_preferences = rng.normal(size=(COMMUNITY_COUNT, value_count))[communities]
        return community_preferences + 0.7 * rng.normal(size=(n_users, value_count))

    affinity = (
        sample_preferences(len(GENRES))[:, genres]
        + 0.6 * sample_preferences(MAKER_COUNT)[:, makers]
        + 0.5 * sample_preferences(len(MOODS))[:, moods]
        + 0.25 * sample_preferences(2) @ styles.T
    )
    return LatentFactors(genres, makers, moods, styles, communities, affinity)


def sample_side_information(
    factors: LatentFactors, noise_fraction: float, rng: np.random.Generator
) -> SideInformation:
    """Sample a social graph, a knowledge graph and item features from `factors`.

    An item's format occurs in the knowledge graph and in its text, but affects no preference.

    Args:
        noise_fraction: The probability that a social link goes to a uniformly random user.
    """
    genres, moods = pd.Series(GENRES[factors.genres]), pd.Series(MOODS[factors.moods])
    makers = pd.Series(_build_ids("maker", MAKER_COUNT)[factors.makers])
    formats = pd.Series(rng.choice(FORMATS, len(genres)))
    attributes = {"genre": genres, "maker": makers, "mood": moods, "format": formats}
    triples = pd.DataFrame({"head": factors.item_ids, **attributes}).melt(
        "head", var_name="relation", value_name="tail"
    )
    features = pd.DataFrame(
        {
            "item": pd.Categorical(factors.item_ids),
            "tempo": factors.styles[:, 0],
            "loudness": factors.styles[:, 1],
            "genre": genres.astype("category"),
            "description": "A " + moods + " " + genres + " " + formats + " by " + makers,
        }
    )
    links = _sample_social_graph(factors, noise_fraction, rng)
    return SideInformation(social=links, knowledge=triples, item_features=features)


def _sample_social_graph(
    factors: LatentFactors, noise_fraction: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Return `user`, `friend` and `false`, which marks the noise links between communities."""
    communities, n_users = factors.communities, len(factors.communities)
    users_by_community, sizes = np.argsort(communities, kind="stable"), np.bincount(communities)
    users = np.repeat(np.arange(n_users), LINK_DRAWS_PER_USER)
    offsets = (np.cumsum(sizes) - sizes)[communities[users]]
    community_members = users_by_community[offsets + rng.integers(sizes[communities[users]])]
    random_users = rng.integers(n_users, size=len(users))
    friends = np.where(rng.random(len(users)) < noise_fraction, random_users, community_members)
    links = np.unique(np.sort(np.stack([users, friends], axis=1)[users != friends]), axis=0)
    user_ids, friend_ids = (pd.Categorical.from_codes(codes, factors.user_ids) for codes in links.T)
    is_noise = communities[links[:, 0]] != communities[links[:, 1]]
    return pd.DataFrame({"user": user_ids, "friend": friend_ids, "false": is_noise})


def _build_ids(prefix: str, count: int) -> pd.Index:
    """Return `count` ids with zero-padded numbers, which sort in numeric order."""
    digit_count = len(str(count - 1))
    return pd.Index([f"{prefix}{index:0{digit_count}}" for index in range(count)])
