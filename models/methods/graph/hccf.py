"""HCCF: contrastive learning between graph messages and messages of a learned hypergraph."""

from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import leaky_relu

from ....common.citations import Citation
from ....splits.training_data import TrainingData
from ...backends.runtime import Context
from ...config import Choice, DropRate, LearningRate, LogRange, TrainingSettings, UnitInterval
from ...nn.layers import apply_dropout, create_xavier_parameter
from ...training.batch import Batch
from .local_global import LocalGlobalModel, LocalGlobalSettings

SIMPLIFIED_ARCHITECTURE = {
    "mapping_depth": 0,
    "slope": 1.0,
    "residual": False,
    "projection": False,
    "stop_gradient": True,
    "ranking": "bpr",
    "drop_rate": 0.0,
}


class HCCFSettings(LocalGlobalSettings):
    preset: Literal["paper", "simplified"] = "paper"
    epochs: PositiveInt = 150
    lr: LearningRate = 0.01
    network_lr: PositiveFloat = 0.1
    l2: NonNegativeFloat = 0.4
    hyperedges: PositiveInt = 128
    hypergraph_scale: PositiveFloat = 0.01
    mapping_depth: NonNegativeInt = 3
    """The number of layers in the hierarchical mapping between hyperedges."""
    slope: UnitInterval = 0.5
    """LeakyReLU's negative slope."""
    residual: bool = True
    projection: bool = True
    stop_gradient: bool = False
    """Whether the local view is detached in the contrastive loss."""
    drop_rate: DropRate = 0.25
    contrast: NonNegativeFloat = 0.02
    temperature: PositiveFloat = 0.3

    presets: ClassVar = {"simplified": {**SIMPLIFIED_ARCHITECTURE, "l2": 0.01}}
    paper: ClassVar = {
        **TrainingSettings.paper,
        "epochs": 100,
        "batch_size": 4096,
        "dim": 32,
        "init": "xavier",
        "penalised": "table",
        "ramp": 0.0,
        "contrast_pairs": 4096,
        "contrast_draws": 1,
        "hypergraph_scale": 1.0,
    }
    paper_presets: ClassVar = {
        "paper": {
            "sampler": "capped",
            "summed": True,
            "schedule": "exponential",
            "final_lr": 0.96**100,
            "l2": 1e-5,
            "contrast": 1e-4,
            "temperature": 1.0,
            "drop_rate": 0.5,
        },
        "simplified": {**SIMPLIFIED_ARCHITECTURE, "l2": 0.0, "contrast": 0.2, "temperature": 0.1},
    }
    search: ClassVar = {
        "contrast": LogRange(0.005, 1),
        "hypergraph_scale": Choice((0.01, 0.1, 1.0)),
        "l2": LogRange(0.01, 2),
    }


class HCCF(LocalGlobalModel):
    """Graph convolution plus convolution over low-rank hypergraphs of the users and the items."""

    Config = HCCFSettings
    config: HCCFSettings
    citations = (
        Citation(
            "xia2022hccf",
            "Xia, Lianghao and Huang, Chao and Xu, Yong and Zhao, Jiashu and Yin, Dawei and "
            "Huang, Jimmy",
            "Hypergraph Contrastive Collaborative Filtering",
            "SIGIR",
            2022,
        ),
    )

    def __init__(self, data: TrainingData, config: HCCFSettings, context: Context) -> None:
        super().__init__(data, config, context)
        dim, hyperedge_count = config.dim, config.hyperedges
        self.memberships = create_xavier_parameter(2, dim, hyperedge_count)
        self.mappings = create_xavier_parameter(
            config.layers, 2, config.mapping_depth, hyperedge_count, hyperedge_count
        )
        self.projections = (
            create_xavier_parameter(config.layers, dim, dim) if config.projection else None
        )

    def encode(self) -> Tensor:
        return self._propagate_layers(0.0)[0]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        embeddings, views = self._propagate_layers(self.config.drop_rate)
        if self.config.stop_gradient:
            views = [(local_view.detach(), global_view) for local_view, global_view in views]
        return embeddings, self.compute_layerwise_contrastive_loss(views, batch, self.projections)

    def compute_penalty(self, embeddings: Tensor, batch: Batch) -> Tensor:
        divisor = len(self.table) if self.config.penalised == "batch" else 1
        membership_penalty = self.config.l2 * self.memberships.square().sum() / divisor
        return super().compute_penalty(embeddings, batch) + membership_penalty

    def _propagate_layers(self, drop_rate: float) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Return the sum of all layers, and each layer's local and global message."""
        memberships = self.config.hypergraph_scale * self.memberships
        hypergraphs = list(map(torch.mm, self.table.split(self.node_counts), memberships))
        total: Tensor = self.table
        layer, views = total, []
        for mappings in self.mappings:
            local_view = leaky_relu(self.plain.drop_edges(drop_rate)(layer), self.config.slope)
            incidences = [apply_dropout(hypergraph, drop_rate) for hypergraph in hypergraphs]
            inputs = layer.split(self.node_counts)
            global_view = torch.cat(list(map(self._apply_hypergraph, incidences, inputs, mappings)))
            message = local_view + global_view
            layer = message + layer if self.config.residual else message
            total = total + layer
            views.append((local_view, global_view))
        return total, views

    def _apply_hypergraph(self, incidence: Tensor, nodes: Tensor, mappings: Tensor) -> Tensor:
        """Propagate from the nodes to the hyperedges, through `mappings`, and back to the nodes."""
        hyperedges = leaky_relu(incidence.T @ nodes, self.config.slope)
        for mapping in mappings:
            hyperedges = leaky_relu(mapping @ hyperedges, self.config.slope) + hyperedges
        return leaky_relu(incidence @ hyperedges, self.config.slope)
