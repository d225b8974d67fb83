"""ItemKNN: item-based nearest-neighbor collaborative filtering."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array
from torch import Tensor

from ....common.citations import Citation
from ....common.progress import log_progress
from ...base import Model
from ...config import Choice, Settings, UnitInterval
from ...scorers import Scorer

BLOCK_SIZE = 512


class ItemKNNSettings(Settings):
    neighbours: PositiveInt = 200
    shrinkage: NonNegativeFloat = 10.0
    asymmetry: UnitInterval = 0.7
    """The exponent a in source_degree**a * candidate_degree**(1 - a). 0.5 is the cosine."""

    search: ClassVar = {
        "neighbours": Choice((50, 100, 200, 500, 1000)),
        "shrinkage": Choice((0.0, 10.0, 100.0)),
        "asymmetry": Choice((0.3, 0.5, 0.7)),
    }


class ItemKNN(Model):
    """A candidate's score is the sum of its similarities to its neighbors in the user's history."""

    Config = ItemKNNSettings
    citations = (
        Citation(
            "deshpande2004item",
            "Deshpande, Mukund and Karypis, George",
            "Item-Based Top-N Recommendation Algorithms",
            "ACM Transactions on Information Systems",
            2004,
            journal=True,
        ),
    )
    is_deterministic = True
    sources: Tensor
    candidates: Tensor
    similarities: Tensor

    def solve(self) -> None:
        config, degrees = self.config, self.data.item_degrees
        source_norms, candidate_norms = degrees**config.asymmetry, degrees ** (1 - config.asymmetry)
        item_matrix = self.data.matrix.T.tocsr()
        columns = []
        starts = range(0, self.data.n_items, BLOCK_SIZE)
        for start in log_progress(starts, len(starts), "ItemKNN, blocks of items"):
            gram = item_matrix[start : start + BLOCK_SIZE] @ self.data.matrix
            for candidate, row in enumerate(map(slice, gram.indptr, gram.indptr[1:]), start):
                is_other_item = gram.indices[row] != candidate
                sources, counts = gram.indices[row][is_other_item], gram.data[row][is_other_item]
                norms = source_norms[sources] * candidate_norms[candidate] + config.shrinkage
                similarities = counts / norms
                top = np.argsort(-similarities, stable=True)[: config.neighbours]
                candidates = np.full(len(top), candidate)
                columns.append((sources[top], candidates, similarities[top].astype(np.float32)))
        names = ("sources", "candidates", "similarities")
        for name, arrays in zip(names, zip(*columns, strict=True), strict=True):
            self.register_buffer(name, torch.from_numpy(np.concatenate(arrays)))

    def build_similarity_matrix(self) -> csr_array:
        """Return the similarities of shape (n_items, n_items), with a column per candidate."""
        coordinates = (self.sources.numpy(), self.candidates.numpy())
        return csr_array((self.similarities.numpy(), coordinates), shape=(self.data.n_items,) * 2)

    def plain_scorer(self) -> Scorer:
        similarities = self.build_similarity_matrix()
        return lambda users: (self.data.matrix[users] @ similarities).toarray()
