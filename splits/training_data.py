"""The input of a model. No type in this module has a field for held-out interactions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from ..common.arrays import IndexArray, make_read_only

InputName = Literal["social", "knowledge", "item_features", "times"]


@dataclass(frozen=True, eq=False)
class KnowledgeGraph:
    """Distinct triples, as arrays of shape (n_triples,). Entity i is item i for i < n_items."""

    heads: IndexArray
    relations: IndexArray
    tails: IndexArray
    n_entities: int
    n_relations: int


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Distinct interactions as indices from 0, sorted by user and then by item.

    `users`, `items` and `times` have the shape (n_interactions,).
    """

    n_users: int
    n_items: int
    users: IndexArray
    items: IndexArray
    times: NDArray[np.float64] | None = None
    """Unix seconds. None unless every interaction has a time."""
    social: IndexArray | None = None
    """Shape (2, n_links): each link in both directions, sorted, and without self-loops."""
    knowledge: KnowledgeGraph | None = None
    item_features: pd.DataFrame | None = None
    """Row i describes item i. Columns are numeric, categorical or text. Values can be missing."""

    @cached_property
    def matrix(self) -> csr_array:
        """The binary interaction matrix, of shape (n_users, n_items)."""
        ones = np.ones(len(self.users), np.float32)
        return csr_array((ones, (self.users, self.items)), shape=(self.n_users, self.n_items))

    @cached_property
    def user_degrees(self) -> IndexArray:
        return make_read_only(np.bincount(self.users, minlength=self.n_users))

    @cached_property
    def item_degrees(self) -> IndexArray:
        return make_read_only(np.bincount(self.items, minlength=self.n_items))

    @cached_property
    def normalized_matrix(self) -> coo_array:
        """`matrix` with each entry divided by sqrt(user degree * item degree)."""
        values = (self.user_degrees[self.users] * self.item_degrees[self.items]) ** -0.5
        return coo_array((values.astype(np.float32), (self.users, self.items)), self.matrix.shape)
