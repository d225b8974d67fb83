"""EASE: closed-form ridge regression of each item on all other items."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat
from scipy.linalg.lapack import spotrf, spotri
from torch import Tensor

from ....common.citations import Citation
from ....common.errors import ShiftrecError
from ....common.memory import get_available_memory
from ....common.progress import log_progress
from ...base import Model
from ...config import LogRange, Settings
from ...scorers import Scorer

BLOCK_SIZE = 512
MEMORY_SAFETY_FACTOR = 1.2


class EASESettings(Settings):
    ridge: PositiveFloat = 200.0

    search: ClassVar = {"ridge": LogRange(10, 2000)}


class EASE(Model):
    """A linear autoencoder with a dense item-item weight matrix whose diagonal is zero."""

    Config = EASESettings
    citations = (
        Citation(
            "steck2019ease",
            "Steck, Harald",
            "Embarrassingly Shallow Autoencoders for Sparse Data",
            "WWW",
            2019,
        ),
    )
    is_deterministic = True
    weights: Tensor

    def solve(self) -> None:
        n_items, matrix = self.data.n_items, self.data.matrix
        _check_available_memory(n_items)
        # One array of shape (n_items, n_items) stores the Gram matrix, then the inverse.
        gram, item_matrix = np.empty((n_items, n_items), np.float32), matrix.T.tocsr()
        blocks = [slice(start, start + BLOCK_SIZE) for start in range(0, n_items, BLOCK_SIZE)]
        for block in log_progress(blocks, len(blocks), "EASE, blocks of items"):
            gram[block] = (item_matrix[block] @ matrix).toarray()
        gram[np.diag_indices(n_items)] += self.config.ridge
        cholesky_factor, error_code = spotrf(gram.T, overwrite_a=True)
        if error_code:
            raise ShiftrecError(
                f"The Gram matrix is numerically singular with ease.ridge={self.config.ridge}. "
                "Increase ease.ridge."
            )
        weights = spotri(cholesky_factor, overwrite_c=True)[0].T
        for block in blocks:  # LAPACK fills only the lower triangle.
            weights[block, block.start :] += np.triu(weights[block.start :, block].T, 1)
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        self.register_buffer("weights", torch.from_numpy(weights))

    def plain_scorer(self) -> Scorer:
        weights = self.weights.numpy()
        return lambda users: self.data.matrix[users] @ weights


def _check_available_memory(n_items: int) -> None:
    required_bytes, available_bytes = MEMORY_SAFETY_FACTOR * 4 * n_items**2, get_available_memory()
    if required_bytes > available_bytes:
        raise ShiftrecError(
            f"EASE requires {required_bytes / 1e9:.1f} GB of memory for {n_items:,} items, but "
            f"{available_bytes / 1e9:.1f} GB is available. Use gfcf or itemknn, or remove "
            "low-degree items with `core`."
        )
