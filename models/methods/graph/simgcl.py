"""SimGCL and XSimGCL: contrastive learning with embedding noise instead of graph augmentation."""

from typing import ClassVar, Self

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from ....common.citations import Citation
from ...config import LearningRate, TrainingSettings, UnitInterval
from ...nn.layers import normalize_rows
from ...nn.propagation import Propagation, average_layers
from ...training.batch import Batch
from .contrastive import ContrastiveSettings, compute_contrastive_loss
from .lightgcn import LightGCN

NOISE_POOL_SIZE = 4096


class SimGCLSettings(ContrastiveSettings):
    epochs: PositiveInt = 150
    lr: LearningRate = 0.03
    layers: PositiveInt = 3
    contrast: NonNegativeFloat = 0.15
    contrast_pairs: PositiveInt = 2048
    contrast_draws: PositiveInt = 4
    disjoint: bool = True
    noise: NonNegativeFloat = 0.1
    """The norm of the noise that each layer adds to each embedding."""

    paper: ClassVar = {
        **TrainingSettings.paper,
        "epochs": 20,
        "init": "xavier",
        "ramp": 0.0,
        "contrast": 0.5,
        "contrast_draws": 1,
        "disjoint": False,
    }


class SimGCL(LightGCN):
    """LightGCN without layer 0, with an InfoNCE loss between two noisy forward passes."""

    Config = SimGCLSettings
    config: SimGCLSettings
    citations = (
        Citation(
            "yu2022simgcl",
            "Yu, Junliang and Yin, Hongzhi and Xia, Xin and Chen, Tong and Cui, Lizhen and "
            "Nguyen, Quoc Viet Hung",
            "Are Graph Augmentations Necessary? Simple Graph Contrastive Learning for "
            "Recommendation",
            "SIGIR",
            2022,
        ),
    )

    def encode(self) -> Tensor:
        return average_layers(self.compute_layers(self.get_propagation(), add_noise=False))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        propagation = self.get_propagation(batch)
        embeddings, first_view, second_view = (
            average_layers(self.compute_layers(propagation, add_noise))
            for add_noise in (False, True, True)
        )
        loss = compute_contrastive_loss(first_view, second_view, batch, self.config)
        return embeddings, self.config.get_contrastive_weight(batch) * loss

    def compute_layers(self, propagation: Propagation, add_noise: bool) -> list[Tensor]:
        """Return layers 1 to `config.layers`, each of shape (n_nodes, dim)."""
        outputs: list[Tensor] = [self.table]
        for _ in range(self.config.layers):
            layer = propagation(outputs[-1])
            outputs.append(layer + self.sample_noise(layer.detach()) if add_noise else layer)
        return outputs[1:]

    def sample_noise(self, layer: Tensor) -> Tensor:
        """Return random rows with the norm `config.noise` and the signs of `layer`."""
        # Rows are selected from a new pool, because one draw per entry costs more than the layer.
        directions = normalize_rows(layer.new_empty(NOISE_POOL_SIZE, layer.shape[1]).uniform_())
        indices = torch.randint(NOISE_POOL_SIZE, (len(layer),), device=layer.device)
        return (self.config.noise * directions).index_select(0, indices).mul_(layer.sign())


class XSimGCLSettings(SimGCLSettings):
    contrast: NonNegativeFloat = 0.2
    ramp: UnitInterval = 0.0
    noise: NonNegativeFloat = 0.2
    temperature: PositiveFloat = 0.15
    contrast_layer: PositiveInt = 1
    """The layer that is contrasted with the output."""

    paper: ClassVar = {**SimGCLSettings.paper, "contrast": 0.2}

    @model_validator(mode="after")
    def _check_contrast_layer(self) -> Self:
        if self.contrast_layer > self.layers:
            raise ValueError(f"contrast_layer={self.contrast_layer} exceeds layers={self.layers}")
        return self


class XSimGCL(SimGCL):
    """SimGCL with one noisy forward pass, whose output is contrasted with one of its layers."""

    Config = XSimGCLSettings
    config: XSimGCLSettings
    citations = (
        Citation(
            "yu2024xsimgcl",
            "Yu, Junliang and Xia, Xin and Chen, Tong and Cui, Lizhen and Hung, Nguyen Quoc Viet "
            "and Yin, Hongzhi",
            "XSimGCL: Towards Extremely Simple Graph Contrastive Learning for Recommendation",
            "IEEE Transactions on Knowledge and Data Engineering",
            2024,
            journal=True,
        ),
    )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        layers = self.compute_layers(self.get_propagation(batch), add_noise=True)
        embeddings, layer = average_layers(layers), layers[self.config.contrast_layer - 1]
        loss = compute_contrastive_loss(embeddings, layer, batch, self.config)
        return embeddings, self.config.get_contrastive_weight(batch) * loss
