"""A custom loss: `shiftrec run simulated --models lightgcn+examples/focal.py:Focal`."""

from typing import ClassVar

from torch import Tensor
from torch.nn.functional import softplus

from shiftrec.models import Choice, PairwiseLoss, Settings


class FocalSettings(Settings):
    gamma: float = 1.0

    search: ClassVar = {"gamma": Choice((0.5, 1.0, 2.0))}


class Focal(PairwiseLoss):
    """BPR with lower weights for the pairs that are already ranked correctly."""

    Config = FocalSettings

    def compute_losses(self, positive: Tensor, negative: Tensor) -> Tensor:
        margins = negative - positive
        return margins.sigmoid() ** self.config.gamma * softplus(margins)
