"""LightGCL: contrastive learning between the graph and its low-rank reconstruction."""

from math import log
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import leaky_relu

from ....common.citations import Citation
from ....splits.training_data import TrainingData
from ...backends.runtime import Context
from ...config import Choice, DropRate, LogRange, TrainingSettings
from ...nn.contrastive import compute_log_partition, count_node_fractions
from ...nn.layers import compute_truncated_svd, create_xavier_parameter
from ...training.batch import Batch
from .local_global import LocalGlobalModel, LocalGlobalSettings

NEGATIVE_SLOPE, MAX_POSITIVE_LOGIT = 0.5, 5.0
PAPER_ARCHITECTURE = {"ranking": "hinge", "drop_rate": 0.25, "temperature": 0.5}


class LightGCLSettings(LocalGlobalSettings):
    preset: Literal["revised", "paper"] = "revised"
    epochs: PositiveInt = 200
    l2: NonNegativeFloat = 0.06
    ranking: Literal["hinge", "bpr"] = "bpr"
    rank: PositiveInt = 5
    drop_rate: DropRate = 0.0
    contrast: NonNegativeFloat = 0.05
    contrast_draws: PositiveInt = 4
    contrast_keys: PositiveInt | None = 1024
    """For "revised": the number of nodes that estimate the denominator, or None for all."""
    projection: bool = False
    """For "paper": whether each global view has a learned matrix, as in the first release."""

    presets: ClassVar = {"paper": {**PAPER_ARCHITECTURE, "lr": 0.01, "l2": 0.4, "contrast": 0.01}}
    paper: ClassVar = {
        **TrainingSettings.paper,
        "epochs": 100,
        "batch_size": 4096,
        "init": "xavier",
        "penalised": "table",
        "ramp": 0.0,
        "contrast_pairs": 4096,
        "contrast_draws": 1,
        "contrast_keys": None,
    }
    paper_presets: ClassVar = {
        "revised": {"l2": 1e-7, "contrast": 0.2},
        "paper": {
            **PAPER_ARCHITECTURE,
            "sampler": "capped",
            "summed": True,
            "schedule": "exponential",
            "final_lr": 0.5,
            "dim": 32,
            "l2": 5e-5,
            "contrast": 1e-7,
        },
    }
    search: ClassVar = {
        "contrast": LogRange(0.005, 1),
        "temperature": Choice((0.1, 0.2, 0.5)),
        "l2": LogRange(1e-3, 1),
    }


class LightGCL(LocalGlobalModel):
    """Graph convolution with a global view from the normalized matrix's truncated SVD."""

    Config = LightGCLSettings
    config: LightGCLSettings
    citations = (
        Citation(
            "cai2023lightgcl",
            "Cai, Xuheng and Huang, Chao and Xia, Lianghao and Ren, Xubin",
            "LightGCL: Simple Yet Effective Graph Contrastive Learning for Recommendation",
            "ICLR",
            2023,
        ),
    )
    left: Tensor
    singular: Tensor
    right: Tensor

    def __init__(self, data: TrainingData, config: LightGCLSettings, context: Context) -> None:
        super().__init__(data, config, context)
        factors = compute_truncated_svd(data.normalized_matrix, config.rank)
        for name, factor in zip(("left", "singular", "right"), factors, strict=True):
            self.register_buffer(name, factor)
        shape = config.layers, config.dim, config.dim
        has_projections = config.projection and config.preset == "paper"
        self.projections = create_xavier_parameter(*shape) if has_projections else None

    def encode(self) -> Tensor:
        return self.propagate_layers(0.0)[0]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        embeddings, layers = self.propagate_layers(self.config.drop_rate)
        if self.config.preset == "paper":
            views = [
                (message, leaky_relu(self.propagate_low_rank(inputs), NEGATIVE_SLOPE))
                for inputs, message in layers
            ]
            return embeddings, self.compute_layerwise_contrastive_loss(
                views, batch, self.projections, node_fraction=0.5
            )
        input_sum = torch.stack([inputs for inputs, _ in layers]).sum(0)
        global_view = self.table + self.propagate_low_rank(input_sum)
        loss = self._compute_output_contrastive_loss(global_view, embeddings, batch)
        return embeddings, self.config.get_contrastive_weight(batch) * loss

    def propagate_layers(self, drop_rate: float) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Return the sum of all layers, and each layer's input and local message."""
        total: Tensor = self.table
        layer, layers = total, []
        for _ in range(self.config.layers):
            message = self.plain.drop_edges(drop_rate)(layer)
            if self.config.preset == "paper":
                message = leaky_relu(message, NEGATIVE_SLOPE)
            layers.append((layer, message))
            layer = message + layer if self.config.preset == "paper" else message
            total = total + layer
        return total, layers

    def propagate_low_rank(self, layer: Tensor) -> Tensor:
        """Propagate `layer`, of shape (n_nodes, dim), over the graph that the SVD reconstructs."""
        users, items = layer.split(self.node_counts)
        user_messages = (self.left * self.singular) @ (self.right.T @ items)
        return torch.cat([user_messages, (self.right * self.singular) @ (self.left.T @ users)])

    def _compute_output_contrastive_loss(
        self, global_view: Tensor, embeddings: Tensor, batch: Batch
    ) -> Tensor:
        """Return the "revised" InfoNCE loss: on inner products, against all nodes of a type."""
        sample_size = self.config.contrast_pairs * self.config.contrast_draws
        users, items = batch.positives.sample_pairs(sample_size)
        negatives = batch.negatives.flatten()
        if len(negatives) > len(items):
            negatives = negatives[torch.randint(len(negatives), items.shape, device=items.device)]
        samples = count_node_fractions(users), count_node_fractions(torch.cat([items, negatives]))
        nodes = torch.cat([unique_nodes for unique_nodes, _ in samples])
        anchors = global_view.index_select(0, nodes) / self.config.temperature
        positive_logits = (anchors * embeddings.index_select(0, nodes)).sum(1)
        positive_logits = positive_logits.clamp(-MAX_POSITIVE_LOGIT, MAX_POSITIVE_LOGIT)
        sizes, total = [len(unique_nodes) for unique_nodes, _ in samples], embeddings.new_zeros(())
        for queries, logits, keys, (_, fractions) in zip(
            anchors.split(sizes),
            positive_logits.split(sizes),
            embeddings.split(self.node_counts),
            samples,
            strict=True,
        ):
            total = total + (self._estimate_log_partition(queries, keys) - logits) @ fractions
        return total

    def _estimate_log_partition(self, queries: Tensor, keys: Tensor) -> Tensor:
        size = min(self.config.contrast_keys or len(keys), len(keys))
        sample = torch.randperm(len(keys), device=keys.device)[:size]
        return compute_log_partition(queries, keys.index_select(0, sample)) + log(len(keys) / size)
