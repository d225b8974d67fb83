"""Layers, initializers and a truncated SVD that several methods share."""

from typing import Any

import torch
from scipy.sparse import coo_array
from torch import Tensor, nn

from .graph import Graph, Operator

WHITENING_RIDGE = 1e-3
SVD_ITERATIONS = 12


def create_xavier_parameter(*shape: int) -> nn.Parameter:
    """Return a parameter of `shape` whose last two dimensions are Xavier-uniform matrices."""
    bound = (6 / sum(shape[-2:])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def gather_rows(table: Tensor, index: Tensor) -> Tensor:
    """Return `table[index]`, with a gradient that is deterministic on a CPU."""
    return table.index_select(0, index.flatten()).unflatten(0, index.shape)


def normalize_rows(rows: Tensor) -> Tensor:
    """Return `torch.nn.functional.normalize(rows)`, with a several times cheaper backward pass."""
    return _RowNormalization.apply(rows)


class _RowNormalization(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        # A zero row has no direction, so its gradient is zero.
        scales = norms.reciprocal().where(norms > 1e-12, 0)
        normalized = rows * scales
        ctx.save_for_backward(normalized, scales)
        return normalized

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        normalized, scales = ctx.saved_tensors
        radial_grad = (grad * normalized).sum(1, keepdim=True)
        return torch.addcmul(grad, normalized, radial_grad, value=-1).mul_(scales)


def apply_dropout(x: Tensor, rate: float) -> Tensor:
    """Apply inverted dropout with 16 random bits per element, since torch's is slow on a CPU."""
    if not rate:
        return x
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64, device=x.device)
    samples = words.random_(-(2**63), None).view(torch.int16)[: x.numel()].view_as(x)
    return x * ((samples >= int(rate * 2**16) - 2**15) / (1 - rate))


class PairScorer(nn.Module):
    """An MLP with one hidden layer that scores the concatenation of two rows of width `dim`."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(2 * dim, dim), nn.Linear(dim, 1)

    def forward(self, table: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """Return the score of each pair of rows `table[a]` and `table[b]`, of shape (n_pairs,)."""
        # The first layer is linear, so it is applied once per node instead of once per pair.
        a_weight, b_weight = self.hidden.weight.chunk(2, 1)
        hidden = torch.addmm(self.hidden.bias, table, a_weight.T).index_select(0, a)
        hidden = hidden.add_((table @ b_weight.T).index_select(0, b)).relu_()
        return hidden @ self.output.weight[0] + self.output.bias


def smooth_embeddings(table: Tensor, propagate: Operator, iterations: int) -> Tensor:
    """Return the graph-smoothed initialization of `table`, with every row at the mean norm.

    With a high learning rate, noise from a random initialization remains in the trained
    embeddings. This is subspace iteration towards the graph's smoothest eigenvectors, stopped
    early so that the result mixes more of them than `table` has columns.
    """
    rows = table
    for _ in range(iterations):
        # Adding both hops cancels the eigenvectors that alternate between users and items.
        first_hop = propagate(rows)
        # With unit rows, a small connected component cannot dominate a direction.
        rows = _whiten_columns(normalize_rows(first_hop + propagate(first_hop)))
    return normalize_rows(rows) * table.norm(dim=1).mean()


def _whiten_columns(rows: Tensor) -> Tensor:
    covariance = (rows.T @ rows).double()
    covariance.diagonal().add_(WHITENING_RIDGE * covariance.diagonal().mean())
    return rows @ torch.linalg.cholesky_ex(covariance, upper=True).L.inverse().to(rows.dtype)


def compute_truncated_svd(matrix: coo_array, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the truncated SVD of `matrix`, by randomized subspace iteration on the CPU.

    Returns:
        The left singular vectors of shape (n_rows, rank), the singular values of shape (rank,),
        and the right singular vectors of shape (n_columns, rank).
    """
    rows, columns = (torch.tensor(index, dtype=torch.int64) for index in matrix.coords)
    values, shape = torch.tensor(matrix.data, dtype=torch.float32), matrix.shape
    # Both factors are stored in one table, whose nodes are the matrix's rows and then its columns.
    graph = Graph(columns + shape[0], rows, sum(shape))
    multiply = graph.create_operator(values)
    multiply_transposed = graph.create_operator(values, transposed=True)
    left, right = slice(shape[0]), slice(shape[0], None)
    # Interaction matrices have flat spectra, which need much oversampling and many iterations.
    basis_size = min(rank + max(10, rank // 2), *shape)
    basis = multiply(torch.randn(sum(shape), basis_size))
    for _ in range(SVD_ITERATIONS):
        basis = multiply(multiply_transposed(basis))
        basis[left] = torch.linalg.qr(basis[left]).Q
    projected = multiply_transposed(basis)[right]
    right_vectors, singular_values, rotation = torch.linalg.svd(projected, full_matrices=False)
    left_vectors = basis[left] @ rotation[:rank].T
    return left_vectors, singular_values[:rank], right_vectors[:, :rank].contiguous()
