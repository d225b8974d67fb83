"""DR-GNN: distributionally robust training on each user's worst-case neighbor distribution."""

from dataclasses import replace
from math import ceil
from typing import ClassVar

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from ...common.citations import Citation
from ..base import Model
from ..config import Choice, DropRate, LogRange, Settings
from ..embedding import EmbeddingModel
from ..nn.graph import Graph, compute_pair_dots
from ..nn.layers import normalize_rows
from ..nn.propagation import Propagation
from ..training.batch import Batch
from .base import EncoderChange

MAX_CANDIDATES, BLOCK_SIZE = 2048, 512


class DRGNNSettings(Settings):
    alpha: PositiveFloat = 0.07
    """The temperature of the worst case. Smaller values give dissimilar neighbors more weight."""
    addition: DropRate = 0.1
    """The probability of the added item in a user's neighbor distribution."""
    candidate_share: float = Field(0.05, gt=0, le=1)
    """The fraction of all items from which the added items are selected."""
    interval: PositiveInt = 5
    """The number of epochs between selections of the added items."""
    temperature: PositiveFloat = 1.0

    search: ClassVar = {"alpha": LogRange(0.005, 1), "addition": Choice((0.0, 0.1, 0.25))}


class DRGNN(EncoderChange):
    """Worst-case edge weights and one added edge per user in training. Inference uses neither."""

    Config = DRGNNSettings
    citations = (
        Citation(
            "wang2024drgnn",
            "Wang, Bohao and Chen, Jiawei and Li, Changdong and Zhou, Sheng and Shi, Qihao and "
            "Gao, Yang and Feng, Yan and Chen, Chun and Wang, Can",
            "Distributionally Robust Graph-based Recommendation System",
            "WWW",
            2024,
        ),
    )
    added: Tensor
    """The node index of each user's added item, or -1."""
    searched: Tensor
    """The epoch in which `added` was last updated."""

    @classmethod
    def describe_incompatibility(cls, backbone: type[Model]) -> str | None:
        if "social" in backbone.needs:
            return "it reweights user-item edges, and is undefined for social links"
        return super().describe_incompatibility(backbone)

    def __init__(self, config: DRGNNSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        self.data = model.data
        self.users, self.items = model.graph.senders.chunk(2)
        self.register_buffer("added", torch.full((model.data.n_users,), -1))
        self.register_buffer("searched", torch.tensor(0))

    def apply_temperature(self, embeddings: Tensor) -> Tensor:
        temperature = self.config.temperature
        return embeddings if temperature == 1 else embeddings * temperature**-0.5

    @torch.no_grad()
    def forward(self, plain: Propagation, table: Tensor, batch: Batch | None) -> Propagation:
        if batch is None:
            return plain
        # The cost of an edge is the negated inner product of its endpoints' rows.
        scaled = normalize_rows(table) * plain.degrees.clamp(min=1).rsqrt()[:, None]
        if self.config.addition and batch.step.epoch >= self.searched + self.config.interval:
            n_items = self.data.n_items
            candidate_count = min(ceil(self.config.candidate_share * n_items), MAX_CANDIDATES)
            candidates = torch.randperm(n_items)[:candidate_count]
            self.added.copy_(self._find_nearest_unseen_items(scaled, candidates))
            self.searched.fill_(batch.step.epoch)
        # A user without interactions has no neighbor distribution to extend.
        has_added_item = (self.added >= 0) & (plain.degrees[: len(self.added)] > 0)
        extended_users = has_added_item.nonzero()[:, 0]
        weights = self._compute_worst_case_weights(scaled, plain.degrees, extended_users)
        training_weights, added_weights = weights.split([len(self.users), len(extended_users)])
        [(graph, _)] = plain.terms
        added_graph = Graph.create_undirected(
            extended_users, self.added[extended_users], graph.n_nodes
        )
        terms = [(graph, training_weights.repeat(2)), (added_graph, added_weights.repeat(2))]
        return replace(plain, terms=terms)

    def _compute_worst_case_weights(
        self, scaled: Tensor, degrees: Tensor, extended_users: Tensor
    ) -> Tensor:
        """Return user degree times probability for the training edges, then the added edges."""
        users = torch.cat([self.users, extended_users])
        items = torch.cat([self.items, self.added[extended_users]])
        logits = compute_pair_dots(scaled, users, items) / -self.config.alpha
        odds = self.config.addition / (1 - self.config.addition) * degrees[extended_users]
        logits[len(self.users) :] += odds.log()
        return degrees[users] * Graph(items, users, len(scaled)).softmax(logits)

    def _find_nearest_unseen_items(self, scaled: Tensor, candidates: Tensor) -> Tensor:
        """Return the node index of each user's most similar unseen candidate, or -1."""
        nodes = candidates.to(scaled.device) + self.data.n_users
        seen, keys, nearest = self.data.matrix[:, candidates.numpy()], scaled[nodes].T, []
        for index, users in enumerate(scaled[: self.data.n_users].split(BLOCK_SIZE)):
            similarities = users @ keys
            similarities[seen[index * BLOCK_SIZE : (index + 1) * BLOCK_SIZE].nonzero()] = -torch.inf
            maxima, indices = similarities.max(1)
            nearest.append(nodes[indices].where(maxima.isfinite(), -1))
        return torch.cat(nearest)
