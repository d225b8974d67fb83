"""GF-CF: the sum of a linear graph filter and an ideal low-pass filter, without training."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ....common.arrays import IndexArray
from ....common.citations import Citation
from ...base import Model
from ...config import Choice, Settings
from ...nn.layers import compute_truncated_svd
from ...scorers import ScoreArray, Scorer


class GFCFSettings(Settings):
    rank: PositiveInt = 256
    alpha: NonNegativeFloat = 0.3
    """The weight of the ideal low-pass filter."""

    search: ClassVar = {"rank": Choice((16, 64, 256)), "alpha": Choice((0.0, 0.1, 0.3, 1.0))}


class GFCF(Model):
    """Graph filters on each user's interactions. The SVD is randomized, so it uses the seed."""

    Config = GFCFSettings
    citations = (
        Citation(
            "shen2021gfcf",
            "Shen, Yifei and Wu, Yongji and Zhang, Yao and Shan, Caihua and Zhang, Jun and "
            "Letaief, Khaled B. and Li, Dongsheng",
            "How Powerful is Graph Convolution for Recommendation?",
            "CIKM",
            2021,
        ),
    )
    basis: Tensor
    """The right singular vectors of the normalized interaction matrix, of shape (n_items, rank)."""

    def solve(self) -> None:
        _, _, basis = compute_truncated_svd(self.data.normalized_matrix, self.config.rank)
        self.register_buffer("basis", basis)

    def plain_scorer(self) -> Scorer:
        item_matrix, basis = self.data.normalized_matrix.T.tocsr(), self.basis.numpy()
        sqrt_degrees = np.sqrt(self.data.item_degrees, dtype=np.float32)[:, None]
        input_basis = basis / np.where(sqrt_degrees > 0, sqrt_degrees, np.inf)
        output_basis = self.config.alpha * basis * sqrt_degrees

        def score_users(users: IndexArray) -> ScoreArray:
            interactions = self.data.matrix[users]
            scores = (interactions @ input_basis) @ output_basis.T
            scores += (item_matrix @ (interactions @ item_matrix).T.toarray(order="C")).T
            return scores

        return score_users
