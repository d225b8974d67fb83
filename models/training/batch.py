"""The input of a loss. Users are the nodes 0 to n_users - 1, and the items follow them."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding

from ..backends.dispatch import get_backend
from ..nn.graph import IndexPairs, compute_pair_dots

MIN_NODES_PER_PAIR = 8
"""With this many nodes in the graph per scored pair, encoding only a batch's nodes is faster."""


def sample_by_weight(cumulative_weights: Tensor, size: int) -> Tensor:
    """Sample `size` indices with replacement, given the cumulative sum of their weights."""
    quantiles = 1 - torch.rand(
        size, dtype=cumulative_weights.dtype, device=cumulative_weights.device
    )
    return torch.searchsorted(cumulative_weights, quantiles * cumulative_weights[-1])


@dataclass(frozen=True)
class Step:
    """A training step, with its 0-based index and epoch."""

    index: int = 0
    epoch: int = 0
    progress: float = 0.0
    """`index / max_steps`."""

    def get_warm_up_factor(self, fraction: float) -> float:
        """Return a factor that rises from 0 to 1 during the first `fraction` of the steps.

        Losses on cosines have huge gradients while the embeddings are small. Without a warm-up,
        they dominate the ranking loss for longer than a short training lasts.
        """
        return min(1.0, self.progress / fraction) if fraction else 1.0


@dataclass(frozen=True, eq=False)
class Positives:
    """Training pairs in consecutive groups. A group has one user and shares its negatives."""

    group_users: Tensor
    """Each group's user node, of shape (n_groups,)."""
    groups: Tensor
    """Each pair's group index, of shape (n_pairs,)."""
    items: Tensor
    """Each pair's item node."""
    rows: Tensor
    """Each pair's index in the training data."""
    weights: Tensor
    """Each pair's weight in a mean over the batch. The weights sum to 1."""
    n_nodes: int

    @cached_property
    def users(self) -> Tensor:
        """Each pair's user node."""
        return self.group_users[self.groups]

    @cached_property
    def offsets(self) -> Tensor:
        """The index of each group's first pair, followed by n_pairs."""
        groups = torch.arange(len(self.group_users) + 1, device=self.groups.device)
        return torch.searchsorted(self.groups, groups)

    @cached_property
    def group_weights(self) -> Tensor:
        """The total weight of each group's pairs."""
        return self.sum_by_group(self.weights)

    @cached_property
    def node_weights(self) -> Tensor:
        """The total weight of the pairs that contain each node, of shape (n_nodes,)."""
        totals = self.weights.new_zeros(self.n_nodes).scatter_add_(0, self.items, self.weights)
        return totals.scatter_add_(0, self.group_users, self.group_weights)

    def compute_scores(self, vectors: Tensor) -> Tensor:
        """Return each pair's inner product, for `vectors` of shape (n_nodes, dim)."""
        return self._index_pairs.compute_dots(vectors)

    def sum_by_group(self, values: Tensor) -> Tensor:
        """Return the sums of `values`, of shape (n_pairs,), over each group."""
        return values.new_zeros(len(self.group_users)).index_add(0, self.groups, values)

    def sample_node_sets(self, size: int, sample_count: int = 1) -> list[Tensor]:
        """Sample sets of nodes for a loss whose cost is quadratic.

        A sample has the nodes that a batch of `size` pairs would, so the loss keeps its scale.

        Returns:
            The distinct users and then the distinct items of each of up to `sample_count` samples.
        """
        sample_count = min(sample_count, ceil(len(self.items) / size))
        return [nodes.unique() for _ in range(sample_count) for nodes in self.sample_pairs(size)]

    def sample_disjoint_node_sets(self, size: int, sample_count: int) -> list[Tensor]:
        """Sample like `sample_node_sets`, but without replacement, which favors rare nodes."""
        batch_nodes = self.node_weights.nonzero()[:, 0]
        is_user = batch_nodes <= self.group_users.max()
        users, items = batch_nodes[is_user], batch_nodes[~is_user]
        sample_count = min(sample_count, ceil(min(len(users), len(items)) / size))
        sets_by_type = []
        for nodes in (users, items):
            node_count = min(len(nodes), size * sample_count)
            nodes = nodes[torch.multinomial(self.node_weights[nodes], node_count)]
            nodes = nodes[torch.randperm(node_count, device=nodes.device)]
            sets_by_type.append(nodes.tensor_split(sample_count))
        return [nodes for sample in zip(*sets_by_type, strict=True) for nodes in sample]

    def sample_pairs(self, size: int) -> tuple[Tensor, Tensor]:
        """Return the user and item nodes of up to `size` pairs, sampled by weight.

        An ungrouped batch of at most `size` pairs is returned whole.
        """
        if len(self.items) == len(self.group_users) <= size:
            return self.users, self.items
        indices = sample_by_weight(self._cumulative_weights, min(size, len(self.items)))
        return self.users[indices], self.items[indices]

    @cached_property
    def _index_pairs(self) -> IndexPairs:
        return IndexPairs(self.users, self.items, self.n_nodes)

    @cached_property
    def _cumulative_weights(self) -> Tensor:
        return self.weights.double().cumsum(0)


@dataclass(frozen=True, eq=False)
class Batch:
    """The positive pairs and the negative items of one training step."""

    positives: Positives
    negatives: Tensor
    """Item nodes that each group's user has not interacted with: (n_groups, n_negatives)."""
    step: Step

    def compute_scores(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the inner products of the positives and of the negatives.

        Args:
            vectors: Shape (n_nodes, dim).

        Returns:
            Tensors of shapes (n_pairs,) and (n_groups, n_negatives).
        """
        if len(self.positives.items) == len(self.negatives):
            return self.split_scores(compute_pair_dots(vectors, *self.pairs))
        # Grouped positives are the same in every step, so they are sorted only once.
        negative = compute_pair_dots(vectors, self._negative_users, self.negatives.flatten())
        return self.positives.compute_scores(vectors), negative.view_as(self.negatives)

    def split_scores(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Split the scores of `pairs` into the two tensors that `compute_scores` returns."""
        positive, negative = scores.split([len(self.positives.items), self.negatives.numel()])
        return positive, negative.view_as(self.negatives)

    def compute_triple_mean(self, positive_terms: Tensor, negative_terms: Tensor) -> Tensor:
        """Return the weighted mean of the sum of two terms over (user, positive, negative) triples.

        Args:
            positive_terms: Shape (n_pairs,).
            negative_terms: Shape (n_groups, n_negatives).
        """
        positives = self.positives
        return positives.weights @ positive_terms + positives.group_weights @ negative_terms.mean(1)

    def compute_squared_norms(self, table: Tensor) -> Tensor:
        """Return the weighted mean over triples of the squared norms of their rows of `table`."""
        positives, negatives = self.positives, self.negatives.flatten()
        count = self.negatives.shape[1]
        negative_weights = (positives.group_weights / count).repeat_interleave(count)
        if self.node_subset is None:
            weights = positives.node_weights.index_add(0, negatives, negative_weights)
            return _WeightedSquares.apply(table, weights)
        nodes = torch.cat([positives.group_users, positives.items, negatives])
        weights = torch.cat([positives.group_weights, positives.weights, negative_weights])
        # A parameter can add a sparse gradient to its dense one, which saves two passes.
        return _WeightedSquares.apply(embedding(nodes, table, sparse=table.is_leaf), weights)

    @cached_property
    def node_subset(self) -> Tensor | None:
        """The batch's distinct nodes if encoding only these is faster, and otherwise None."""
        pair_count = len(self.positives.items) + self.negatives.numel()
        is_small = MIN_NODES_PER_PAIR * pair_count <= self.positives.n_nodes
        # The shortcut slices the graph with SciPy, and `unique` would wait for a GPU.
        if is_small and get_backend(self.negatives.device).shares_memory_with_numpy:
            return torch.cat(self.pairs).unique()
        return None

    @cached_property
    def pairs(self) -> tuple[Tensor, Tensor]:
        """The user nodes and the item nodes of the positives, followed by the negatives."""
        users = torch.cat([self.positives.users, self._negative_users])
        return users, torch.cat([self.positives.items, self.negatives.flatten()])

    @property
    def _negative_users(self) -> Tensor:
        return self.positives.group_users[:, None].expand_as(self.negatives).flatten()


class _WeightedSquares(torch.autograd.Function):
    """`weights @ rows.square().sum(1)`, with one pass over `rows` in each direction."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(rows, weights)
        return weights @ torch.linalg.vector_norm(rows, dim=1).square()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        rows, weights = ctx.saved_tensors
        return rows * (2 * grad * weights)[:, None], None
