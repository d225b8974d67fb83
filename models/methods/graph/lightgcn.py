"""LightGCN: linear graph convolution without feature transformations or activations."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from ....common.citations import Citation
from ...config import InitStd, LearningRate, UnitInterval
from ...embedding import EmbeddingModel
from ...nn.propagation import Propagation
from ...training.batch import Batch
from .config import GraphSettings


class LightGCNSettings(GraphSettings):
    epochs: PositiveInt = 900
    lr: LearningRate = "auto"
    init: InitStd = "auto"
    patience: UnitInterval = 0.5
    """The validation score can decrease early in training, while the model learns popularity."""


class LightGCN(EmbeddingModel):
    """The mean of the input embeddings and of their propagations through `config.layers` layers."""

    Config: ClassVar[type[GraphSettings]] = LightGCNSettings
    config: GraphSettings
    citations = (
        Citation(
            "he2020lightgcn",
            "He, Xiangnan and Deng, Kuan and Wang, Xiang and Li, Yan and Zhang, Yongdong and "
            "Wang, Meng",
            "LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation",
            "SIGIR",
            2020,
        ),
    )
    capabilities = frozenset({"embeddings", "linear_encoder", "replaceable_propagation"})
    trains_through_encode = True
    _training_batch: Batch | None = None

    def get_propagation(self, batch: Batch | None = None) -> Propagation:
        """Return the encoder change's propagation for a training `batch`, or for inference."""
        return self.encoder_change(self.plain, self.table, batch or self._training_batch)

    def encode(self) -> Tensor:
        return self.get_propagation().compute_layer_mean(self.table, self.config.layers)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        if type(self).encode is not LightGCN.encode:
            self._training_batch = batch
            try:
                return self.encode(), 0.0
            finally:
                self._training_batch = None
        propagation, nodes = self.get_propagation(batch), batch.node_subset
        return propagation.compute_layer_mean(self.table, self.config.layers, nodes), 0.0
