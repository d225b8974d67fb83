"""Degree-normalized propagation, and the edge dropout that creates augmented views."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from operator import add
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..backends.base import CsrAdjacency
from ..backends.dispatch import get_backend
from .graph import Graph, Operator

WeightedGraph = tuple[Graph, Tensor | None]


@dataclass(frozen=True, eq=False)
class Propagation:
    """The map x -> D^-r A D^-(1-r) x, for x of shape (n_nodes, dim).

    The degrees scale the nodes, not the edges, so that an unweighted sum uses the fastest kernels.
    """

    terms: Sequence[WeightedGraph]
    """The graphs whose sum is A, each with optional edge weights."""
    degrees: Tensor
    """The diagonal of D."""
    exponent: float = 0.5
    """r."""

    @classmethod
    def from_graphs(cls, *graphs: Graph) -> "Propagation":
        """Return the symmetrically normalized propagation over the sum of `graphs`."""
        degrees = _sum_tensors(graph.degrees for graph in graphs)
        return cls([(graph, None) for graph in graphs], degrees)

    def __call__(self, x: Tensor) -> Tensor:
        output_scale, input_scale = self.scales
        x = input_scale * x
        return output_scale * _sum_tensors(graph.sum(x, weights) for graph, weights in self.terms)

    def compute_layer_mean(self, x: Tensor, layers: int, rows: Tensor | None = None) -> Tensor:
        """Return the mean of `x` and its first `layers` propagations, as LightGCN does.

        Args:
            rows: The distinct nodes that the caller will read. On a CPU, this saves the work of one
                layer. The other rows of the result are then undefined.
        """
        if any(weights is not None and weights.requires_grad for _, weights in self.terms):
            return compute_layer_mean(x, [self] * layers)
        if rows is not None and layers > 1 and get_backend(x.device).shares_memory_with_numpy:
            return _LayerMeanAtRows.apply(self, x, layers, rows)
        return _FixedLayerMean.apply(self, x, layers) if layers else x

    def keep_edges(self, is_kept: Tensor) -> "Propagation":
        """Return the propagation over a subgraph, normalized by the subgraph's degrees.

        Args:
            is_kept: A mask of the undirected edges of the only graph, of shape (n_edges / 2,).
        """
        [(graph, _)] = self.terms
        weights = is_kept.float().repeat(2)
        degrees = weights.new_zeros(graph.n_nodes).scatter_add_(0, graph.receivers, weights)
        return replace(self, terms=[(graph, weights)], degrees=degrees)

    def drop_edges(self, rate: float) -> "Propagation":
        """Apply inverted dropout to the normalized matrix, independently in each direction."""
        if not rate:
            return self
        [(graph, _)] = self.terms
        is_kept = torch.rand(len(graph), device=self.degrees.device) >= rate
        return replace(self, terms=[(graph, is_kept / (1 - rate))])

    @cached_property
    def scales(self) -> tuple[Tensor, Tensor]:
        """D^-r and D^-(1-r), each of shape (n_nodes, 1), with 0 for isolated nodes."""
        degrees = self.degrees[:, None]
        output_scale, input_scale = degrees**-self.exponent, degrees ** (self.exponent - 1)
        return output_scale.where(degrees > 0, 0), input_scale.where(degrees > 0, 0)

    @cached_property
    def interlayer_scale(self) -> Tensor:
        """The product of both `scales`, which applies between two consecutive layers."""
        return torch.mul(*self.scales)

    @cached_property
    def scaled_adjacency(self) -> csr_array:
        """A, with its columns multiplied by `interlayer_scale`, for slicing rows on a CPU."""
        matrix = reduce(add, (graph.to_csr(weights).to_scipy() for graph, weights in self.terms))
        values = matrix.data * self.interlayer_scale[:, 0].numpy()[matrix.indices]
        return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)

    def apply_adjacency(self, x: Tensor, transposed: bool) -> Tensor:
        """Return A x, or the product with A's transpose, with no gradient."""
        operators = self._transposed_operators if transposed else self._operators
        return _sum_tensors(operator(x) for operator in operators)

    @cached_property
    def _operators(self) -> list[Operator]:
        return [graph.create_operator(weights) for graph, weights in self.terms]

    @cached_property
    def _transposed_operators(self) -> list[Operator]:
        return [graph.create_operator(weights, transposed=True) for graph, weights in self.terms]


def compute_layer_mean(x: Tensor, layers: Sequence[Operator]) -> Tensor:
    """Apply `layers` to `x` in sequence, and return the mean of `x` and all their outputs."""
    return average_layers(list(accumulate(layers, lambda x, layer: layer(x), initial=x)))


def average_layers(layers: Sequence[Tensor]) -> Tensor:
    """Return the elementwise mean of `layers`, without stacking them."""
    return _sum_tensors(layers) / len(layers)


def _sum_tensors(tensors: Iterable[Tensor]) -> Tensor:
    return reduce(add, tensors)


def _compute_horner_mean(
    propagation: Propagation, x: Tensor, layers: int, transposed: bool
) -> Tensor:
    """Return the layer mean by Horner's scheme: A (y + S A (y + S A ...)), for y = D^-(1-r) x.

    S is `interlayer_scale`. This needs one pass over the table between sums, and saves no layer.
    """
    output_scale, input_scale = propagation.scales[:: -1 if transposed else 1]
    scaled_input = input_scale * x
    hidden = propagation.apply_adjacency(scaled_input, transposed)
    for _ in range(layers - 1):
        torch.addcmul(scaled_input, hidden, propagation.interlayer_scale, out=hidden)
        hidden = propagation.apply_adjacency(hidden, transposed)
    return torch.addcmul(x, hidden, output_scale, out=hidden).div_(layers + 1)


class _FixedLayerMean(torch.autograd.Function):
    """The layer mean with constant edge weights, whose gradient is the transposed layer mean."""

    @staticmethod
    def forward(ctx: Any, propagation: Propagation, x: Tensor, layers: int) -> Tensor:
        ctx.propagation, ctx.layers = propagation, layers
        return _compute_horner_mean(propagation, x, layers, transposed=False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        grad = _compute_horner_mean(ctx.propagation, grad.contiguous(), ctx.layers, transposed=True)
        return None, grad, None


class _LayerMeanAtRows(torch.autograd.Function):
    """The layer mean whose last forward sum and first backward sum use only the edges of `rows`."""

    @staticmethod
    def forward(ctx: Any, propagation: Propagation, x: Tensor, layers: int, rows: Tensor) -> Tensor:
        ctx.propagation, ctx.layers, ctx.rows = propagation, layers, rows
        output_scale, input_scale = propagation.scales
        hidden = propagation.apply_adjacency(input_scale * x, transposed=False)
        sums = hidden.index_select(0, rows)
        for _ in range(layers - 2):
            hidden.mul_(propagation.interlayer_scale)
            hidden = propagation.apply_adjacency(hidden, transposed=False)
            sums += hidden.index_select(0, rows)
        edges = propagation.scaled_adjacency[rows.numpy()]
        ctx.edges = edges.astype(x.detach().numpy().dtype, copy=False)
        sums += _multiply_sparse(ctx.edges, hidden)
        means = torch.addcmul(x.index_select(0, rows), sums, output_scale[rows])
        return hidden.index_copy_(0, rows, means.div_(layers + 1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        propagation, rows = ctx.propagation, ctx.rows
        output_scale, input_scale = propagation.scales
        row_grad = grad.index_select(0, rows).div_(ctx.layers + 1)
        scaled_grad = output_scale[rows] * row_grad
        hidden = _multiply_sparse(ctx.edges.T.tocsr(), scaled_grad)
        for layer in range(ctx.layers - 1):
            if layer:
                hidden.mul_(propagation.interlayer_scale)
            hidden.index_add_(0, rows, scaled_grad)
            hidden = propagation.apply_adjacency(hidden, transposed=True)
        return None, hidden.mul_(input_scale).index_add_(0, rows, row_grad), None, None


def _multiply_sparse(matrix: csr_array, x: Tensor) -> Tensor:
    return get_backend(x.device).sum_neighbors(CsrAdjacency.from_scipy(matrix), x)
