"""A custom model with DGL's layers: `shiftrec run simulated --models examples/sage.py:SAGE`."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from shiftrec.models import Choice, Context, EmbeddingModel, LogRange, TrainingSettings, import_dgl
from shiftrec.splits import TrainingData


class SAGESettings(TrainingSettings):
    layers: PositiveInt = 2
    epochs: PositiveInt = 300
    network_lr: PositiveFloat = 0.1

    search: ClassVar = {"layers": Choice((1, 2, 3)), "l2": LogRange(1e-4, 1e-1)}


class SAGE(EmbeddingModel):
    Config = SAGESettings

    def __init__(self, data: TrainingData, config: SAGESettings, context: Context) -> None:
        super().__init__(data, config, context)
        convolution_class = import_dgl().nn.SAGEConv
        self.layers = nn.ModuleList(
            convolution_class(config.dim, config.dim, "gcn") for _ in range(config.layers)
        )

    def encode(self) -> Tensor:
        """Return the mean of all layers, of shape (n_users + n_items, dim)."""
        layer = total = self.table.clone()
        for convolution in self.layers:
            layer = convolution(self.graph.dgl, layer)
            total = total + layer
        return total / (len(self.layers) + 1)
