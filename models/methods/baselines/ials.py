"""iALS: exact alternating least squares over all observed and unobserved pairs."""

from typing import ClassVar

import numpy as np
import torch
from numba import prange
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits
from torch import Tensor

from ....common.citations import Citation
from ...backends.kernels import Array, Kernel
from ...base import Model
from ...config import LogRange, Settings, UnitInterval
from ...scorers import Scorer, create_inner_product_scorer


class IALSSettings(Settings):
    dim: PositiveInt = 64
    epochs: PositiveInt = 16
    unobserved: PositiveFloat = 0.1
    """The weight of the squared scores of all pairs."""
    ridge: PositiveFloat = 0.003
    ridge_power: UnitInterval = 1.0
    """The exponent of a node's total weight in its L2 penalty. At 0, all penalties are equal."""

    search: ClassVar = {"unobserved": LogRange(0.003, 1), "ridge": LogRange(1e-4, 0.1)}


class IALS(Model):
    """Matrix factorization for implicit feedback, with frequency-scaled regularization."""

    Config = IALSSettings
    citations = (
        Citation(
            "rendle2022ials",
            "Rendle, Steffen and Krichene, Walid and Zhang, Li and Koren, Yehuda",
            "Revisiting the Performance of iALS on Item Recommendation Benchmarks",
            "RecSys",
            2022,
        ),
    )
    users: Tensor
    items: Tensor

    def solve(self) -> None:
        dim, matrix, item_matrix = self.config.dim, self.data.matrix, self.data.matrix.T.tocsr()
        items = torch.randn(self.data.n_items, dim) * 0.1 / dim**0.5
        for _ in range(self.config.epochs):
            users = self.solve_row_factors(matrix, items)
            items = self.solve_row_factors(item_matrix, users)
        self.register_buffer("users", users)
        self.register_buffer("items", items)

    def solve_row_factors(self, matrix: csr_array, column_factors: Tensor) -> Tensor:
        """Return the optimal factors of shape (n_rows, dim), given those of the columns."""
        config = self.config
        total_weights = np.diff(matrix.indptr) + config.unobserved * len(column_factors)
        penalties = config.ridge * total_weights**config.ridge_power
        gram = config.unobserved * column_factors.double().T @ column_factors.double()
        row_factors = column_factors.new_zeros(matrix.shape[0], column_factors.shape[1])
        with threadpool_limits(1, "blas"):
            _solve_rows(matrix.indptr, matrix.indices, column_factors, gram, penalties, row_factors)
        return row_factors

    def plain_scorer(self) -> Scorer:
        return create_inner_product_scorer(self.users, self.items)


@Kernel
def _solve_rows(
    offsets: Array, columns: Array, factors: Array, gram: Array, penalties: Array, out: Array
) -> None:
    for row in prange(len(out)):
        observed = factors[columns[offsets[row] : offsets[row + 1]]].astype(np.float64)
        system = gram + observed.T @ observed
        for k in range(len(system)):
            system[k, k] += penalties[row]
        solution = np.linalg.solve(system, np.ones(len(observed)) @ observed)
        for k in range(len(system)):
            out[row, k] = solution[k]
