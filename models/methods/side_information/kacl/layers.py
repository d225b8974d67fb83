"""KACL's graph attention encoders, and the view generators that gate their edges."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from ....nn.graph import Graph
from ....nn.layers import PairScorer, apply_dropout, create_xavier_parameter, normalize_rows


@dataclass(frozen=True, eq=False)
class View:
    """A graph with optional attributes, each of shape (n_edges,)."""

    graph: Graph
    edge_types: Tensor | None = None
    gates: Tensor | None = None
    """Factors that are applied after the attention softmax."""
    is_dropped: Tensor | None = None
    """The edges that are excluded from the attention softmax."""


def expand_to_edges(link_values: Tensor, n_nodes: int, loop_value: float) -> Tensor:
    """Return a value per edge of `Graph.create_with_self_loops`, equal in both directions."""
    return torch.cat([link_values, link_values, link_values.new_full((n_nodes,), loop_value)])


class AttentionLayer(nn.Module):
    """A graph attention layer, whose logits depend on the edge types if it has a `relation_dim`."""

    def __init__(self, input_dim: int, output_dim: int, relation_dim: int | None) -> None:
        super().__init__()
        self.transform = create_xavier_parameter(input_dim, output_dim)
        self.bias = nn.Parameter(torch.zeros(output_dim))
        self.attend = create_xavier_parameter(3 if relation_dim else 2, output_dim)
        self.relation_transform = (
            create_xavier_parameter(relation_dim, output_dim) if relation_dim else None
        )

    def compute_attention(self, x: Tensor, view: View, relations: Tensor | None) -> Tensor:
        """Return the softmax over each node's incoming edges, of shape (n_edges,), before gating.

        Args:
            x: The transformed inputs, of shape (n_nodes, output_dim).
            relations: The edge types' embeddings, of shape (n_edge_types, relation_dim).
        """
        logits = (x @ self.attend[0]).index_select(0, view.graph.receivers)
        logits = logits + (x @ self.attend[1]).index_select(0, view.graph.senders)
        if relations is not None:
            assert view.edge_types is not None and self.relation_transform is not None
            type_logits = relations @ self.relation_transform @ self.attend[2]
            logits = logits + type_logits.index_select(0, view.edge_types)
        logits = leaky_relu(logits)
        if view.is_dropped is not None:
            logits = logits.masked_fill(view.is_dropped, -1e9)
        return view.graph.softmax(logits)

    def forward(self, x: Tensor, view: View, relations: Tensor | None) -> Tensor:
        x = x @ self.transform
        attention = self.compute_attention(x, view, relations)
        weights = attention if view.gates is None else attention * view.gates
        return view.graph.sum(x, weights) + self.bias


class AttentionEncoder(nn.Module):
    """Two attention layers that each halve the dimension. It concatenates all normalized layers."""

    def __init__(self, table: nn.Parameter, drop_rate: float, edge_type_count: int = 0) -> None:
        super().__init__()
        dim = table.shape[1]
        self.table, self.drop_rate = table, drop_rate
        self.relations = create_xavier_parameter(edge_type_count, dim) if edge_type_count else None
        dims = [dim, dim // 2, dim // 4]
        self.output_dim = sum(dims)
        self.first, self.second = (
            AttentionLayer(*shape, dim if edge_type_count else None) for shape in pairwise(dims)
        )

    def forward(self, view: View) -> Tensor:
        rate = self.drop_rate if self.training else 0.0
        hidden = elu(self.first(apply_dropout(self.table, rate), view, self.relations))
        output = self.second(apply_dropout(hidden, rate), view, self.relations)
        return torch.cat([normalize_rows(layer) for layer in (self.table, hidden, output)], 1)


class InteractionGenerator(PairScorer):
    """Computes each interaction's gate logit from the normalized embeddings of its endpoints."""

    def forward(self, table: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return super().forward(normalize_rows(table), a, b)


class KnowledgeGenerator(nn.Module):
    """Computes each triple's gate logit from a relation-specific projection of its endpoints."""

    def __init__(self, dim: int, n_relations: int) -> None:
        super().__init__()
        self.by_relation = create_xavier_parameter(n_relations, 2 * dim, dim)
        self.network = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, 1))

    def forward(self, table: Tensor, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        endpoints = normalize_rows(table).index_select(0, torch.stack([heads, tails], 1).flatten())
        inputs = endpoints.view(len(heads), 2 * table.shape[1])
        return self.network(apply_relation_matrices(inputs, relations, self.by_relation))[:, 0]


def apply_relation_matrices(rows: Tensor, relations: Tensor, matrices: Tensor) -> Tensor:
    """Return `rows[i] @ matrices[relations[i]]` for each i. `relations` must be sorted."""
    groups = rows.split(torch.bincount(relations, minlength=len(matrices)).tolist())
    return torch.cat(list(map(torch.mm, groups, matrices)))
