"""Differentiable graph operations on DGL or on torch. No model branches on the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from ..backends.base import CsrAdjacency
from ..backends.dispatch import get_backend
from ..backends.runtime import Engine, import_dgl

Operator = Callable[[Tensor], Tensor]
"""A linear map of node features, of shape (n_nodes, dim)."""


class Graph:
    """A directed multigraph. Edge values, of shape (n_edges,), are in the order of `senders`.

    Args:
        senders, receivers: The source and the destination node of each edge.
    """

    def __init__(
        self, senders: Tensor, receivers: Tensor, n_nodes: int, engine: Engine = "torch"
    ) -> None:
        self.senders, self.receivers = senders, receivers
        self.n_nodes, self.engine = n_nodes, engine
        self.is_symmetric = False

    @classmethod
    def create_undirected(
        cls, a: Tensor, b: Tensor, n_nodes: int, engine: Engine = "torch"
    ) -> "Graph":
        """Return the edges from `a` to `b`, followed by those from `b` to `a`."""
        graph = cls(torch.cat([a, b]), torch.cat([b, a]), n_nodes, engine)
        graph.is_symmetric = True
        return graph

    @classmethod
    def create_with_self_loops(
        cls, a: Tensor, b: Tensor, n_nodes: int, engine: Engine = "torch"
    ) -> "Graph":
        """Return the edges from `b` to `a`, those from `a` to `b`, and each node's self-loop."""
        nodes = torch.arange(n_nodes, device=a.device)
        return cls(torch.cat([b, a, nodes]), torch.cat([a, b, nodes]), n_nodes, engine)

    def __len__(self) -> int:
        return len(self.senders)

    @cached_property
    def dgl(self) -> Any:
        """This graph as a `DGLGraph`, for the layers of `dgl.nn`."""
        edges = (self.senders.int(), self.receivers.int())
        return import_dgl().graph(edges, num_nodes=self.n_nodes)

    @cached_property
    def degrees(self) -> Tensor:
        """The in-degree of each node, as floats."""
        return torch.bincount(self.receivers, minlength=self.n_nodes).float()

    def sum(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return each node's weighted sum of its senders' rows of `x`, of shape (n_nodes, dim)."""
        return _NeighborSum.apply(self, x, weights)

    def dot(self, at_senders: Tensor, at_receivers: Tensor) -> Tensor:
        """Return each edge's dot product of its sender's and its receiver's row."""
        features = torch.cat([at_senders, at_receivers])
        return compute_pair_dots(features, self.senders, self.receivers + self.n_nodes)

    def softmax(self, logits: Tensor) -> Tensor:
        """Return the softmax of `logits` over each node's incoming edges."""
        if self.engine == "dgl":
            return import_dgl().ops.edge_softmax(self.dgl, logits)
        maxima = logits.new_full((self.n_nodes,), -torch.inf)
        maxima = maxima.scatter_reduce(0, self.receivers, logits.detach(), "amax")
        exponentials = (logits - maxima[self.receivers]).exp()
        totals = logits.new_zeros(self.n_nodes).index_add(0, self.receivers, exponentials)
        return exponentials / totals.index_select(0, self.receivers)

    def create_operator(self, weights: Tensor | None = None, transposed: bool = False) -> Operator:
        """Return `sum` or its transpose as a function of `x` for repeated use, with no gradient."""
        if transposed and not self.is_symmetric:
            return self._reversed.create_operator(weights)
        if weights is None and self.engine == "dgl":
            copy_u_sum = import_dgl().ops.copy_u_sum
            return lambda x: copy_u_sum(self.dgl, x.detach())
        if transposed and weights is not None:
            weights = weights.roll(len(self) // 2)
        # DGL's weighted sum is many times slower than the backend's, so neither engine uses it.
        return partial(get_backend(self.senders.device).sum_neighbors, self.to_csr(weights))

    def to_csr(self, weights: Tensor | None = None) -> CsrAdjacency:
        """Return the adjacency matrix, with a row for each receiver."""
        order, senders, offsets = self._csr_structure
        sorted_weights = None if weights is None else weights.detach().index_select(0, order)
        return CsrAdjacency(offsets, senders, sorted_weights)

    @cached_property
    def _reversed(self) -> "Graph":
        return Graph(self.receivers, self.senders, self.n_nodes, self.engine)

    @cached_property
    def _csr_structure(self) -> tuple[Tensor, Tensor, Tensor]:
        order = self.receivers.int().argsort(stable=True)
        counts = torch.bincount(self.receivers + 1, minlength=self.n_nodes + 1)
        return order.int(), self.senders[order].int(), counts.cumsum(0).int()


@dataclass(frozen=True, eq=False)
class IndexPairs:
    """Pairs of row indices. Reuse an instance, since it caches the sort that gradients need."""

    a: Tensor
    b: Tensor
    n_nodes: int

    def compute_dots(self, table: Tensor) -> Tensor:
        """Return `(table[a] * table[b]).sum(1)`, for a `table` of shape (n_nodes, dim)."""
        return _PairDot.apply(table, self)

    def to_csr(self, weights: Tensor) -> CsrAdjacency:
        """Return the symmetric matrix that has each pair's weight at (a, b) and at (b, a)."""
        offsets, neighbors, pair_indices = self._csr_structure
        return CsrAdjacency(offsets, neighbors, weights.index_select(0, pair_indices))

    @cached_property
    def _csr_structure(self) -> tuple[Tensor, Tensor, Tensor]:
        return get_backend(self.a.device).sort_pairs(self.a, self.b, self.n_nodes)


def compute_pair_dots(table: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Return `(table[a] * table[b]).sum(1)`, without saving the gathered rows for the gradient."""
    return IndexPairs(a, b, len(table)).compute_dots(table)


class _PairDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, pairs: IndexPairs) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(table)
        return get_backend(table.device).compute_row_dots(table, table, pairs.a, pairs.b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (table,) = ctx.saved_tensors
        return get_backend(table.device).sum_neighbors(ctx.pairs.to_csr(grad), table), None


class _NeighborSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, weights: Tensor | None) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weights)
        return graph.create_operator(weights)(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        graph, (x, weights), grad = ctx.graph, ctx.saved_tensors, grad.contiguous()
        weight_grad = None
        if x is not None:
            backend = get_backend(x.device)
            weight_grad = backend.compute_row_dots(x, grad, graph.senders, graph.receivers)
        return None, graph.create_operator(weights, transposed=True)(grad), weight_grad
