"""SGL: LightGCN with contrastive learning between two random subgraphs."""

from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ....common.citations import Citation
from ...backends.runtime import use_seed
from ...config import Choice, DropRate, LearningRate, TrainingSettings
from ...nn.contrastive import compute_log_partition, count_node_fractions, gather_normalized_rows
from ...nn.layers import normalize_rows
from ...nn.propagation import Propagation, compute_layer_mean
from ...training.batch import Batch
from .contrastive import ContrastiveSettings, compute_contrastive_loss
from .lightgcn import LightGCN

View = list[Propagation]
"""One subgraph for all layers, or one subgraph per layer for the "walk" augmentation."""


class SGLSettings(ContrastiveSettings):
    epochs: PositiveInt = 150
    lr: LearningRate = 0.03
    l2: NonNegativeFloat = 6e-3
    contrast: NonNegativeFloat = 0.2
    contrast_pairs: PositiveInt = 2048
    contrast_draws: PositiveInt = 4
    disjoint: bool = True
    augmentation: Literal["node", "edge", "walk"] = "edge"
    drop_rate: DropRate = 0.1
    denominator: Literal["batch", "all"] = "batch"

    paper: ClassVar = {
        **TrainingSettings.paper,
        "sampler": "users",
        "init": "xavier",
        "ramp": 0.0,
        "contrast": 0.1,
        "contrast_draws": 1,
        "disjoint": False,
        "denominator": "all",
    }
    search: ClassVar = {**ContrastiveSettings.search, "drop_rate": Choice((0.1, 0.2, 0.4))}


class SGL(LightGCN):
    """LightGCN with an InfoNCE loss between two views that are resampled in every epoch."""

    Config = SGLSettings
    config: SGLSettings
    citations = (
        Citation(
            "wu2021sgl",
            "Wu, Jiancan and Wang, Xiang and Feng, Fuli and He, Xiangnan and Chen, Liang and "
            "Lian, Jianxun and Xie, Xing",
            "Self-supervised Graph Learning for Recommendation",
            "SIGIR",
            2021,
        ),
    )
    _cached_views: tuple[int, list[View]] = (-1, [])

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        uses_all_nodes, views = self.config.denominator == "all", self.get_views(batch.step.epoch)
        first_view = self._encode_view(views[0], batch.node_subset)
        second_view = self._encode_view(views[1], None if uses_all_nodes else batch.node_subset)
        if uses_all_nodes:
            loss = self.compute_full_contrastive_loss(first_view, second_view, batch)
        else:
            loss = compute_contrastive_loss(first_view, second_view, batch, self.config)
        return super().forward(batch)[0], self.config.get_contrastive_weight(batch) * loss

    def get_views(self, epoch: int) -> list[View]:
        """Return the two views of `epoch`, which are sampled on first use."""
        if self._cached_views[0] != epoch:
            graph_count = self.config.layers if self.config.augmentation == "walk" else 1
            with use_seed(self.context.seed, "views", epoch):
                views = [[self._sample_subgraph() for _ in range(graph_count)] for _ in range(2)]
            self._cached_views = epoch, views
        return self._cached_views[1]

    def compute_full_contrastive_loss(
        self, first_view: Tensor, second_view: Tensor, batch: Batch
    ) -> Tensor:
        """Return InfoNCE against all nodes of an anchor's type, with one term per sampled pair."""
        config = self.config
        pairs = batch.positives.sample_pairs(config.contrast_pairs * config.contrast_draws)
        samples = list(map(count_node_fractions, pairs))
        key_blocks = normalize_rows(second_view).split(self.node_counts)
        anchor_blocks = gather_normalized_rows(first_view, [nodes for nodes, _ in samples])
        total = first_view.new_zeros(())
        for (nodes, fractions), anchors, keys, offset in zip(
            samples, anchor_blocks, key_blocks, (0, self.data.n_users), strict=True
        ):
            anchors = anchors / config.temperature
            positive_logits = (anchors * keys.index_select(0, nodes - offset)).sum(1)
            total = total + (compute_log_partition(anchors, keys) - positive_logits) @ fractions
        return total

    def _sample_subgraph(self) -> Propagation:
        pair_count, rate = len(self.data.users), self.config.drop_rate
        if self.config.augmentation == "node":
            node_mask = torch.cat([self._sample_mask(n, int(rate * n)) for n in self.node_counts])
            users, items = self.graph.senders[:pair_count], self.graph.receivers[:pair_count]
            edge_mask = node_mask[users] & node_mask[items]
        else:
            edge_mask = self._sample_mask(pair_count, pair_count - int((1 - rate) * pair_count))
        return self.get_propagation().keep_edges(edge_mask)

    def _sample_mask(self, size: int, drop_count: int) -> Tensor:
        return torch.randperm(size, dtype=torch.int32, device=self.table.device) >= drop_count

    def _encode_view(self, view: View, nodes: Tensor | None) -> Tensor:
        if len(view) == 1:
            return view[0].compute_layer_mean(self.table, self.config.layers, nodes)
        return compute_layer_mean(self.table, view)
