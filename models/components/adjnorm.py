"""r-AdjNorm: asymmetric degree normalization, which increases the scores of unpopular items."""

from dataclasses import replace
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...common.citations import Citation
from ..config import Choice, Settings
from ..nn.propagation import Propagation
from ..training.batch import Batch
from .base import EncoderChange


class AdjNormSettings(Settings):
    r: float = Field(0.75, ge=0, le=2)
    """The exponent of the receiver's degree. 0.5 is LightGCN, and 1 is neutral to popularity."""

    search: ClassVar = {"r": Choice((0.5, 0.75, 1.0, 1.25, 1.5))}


class AdjNorm(EncoderChange):
    """Propagation with D^-r A D^-(1-r) instead of the symmetric normalization."""

    Config = AdjNormSettings
    citations = (
        Citation(
            "zhao2022adjnorm",
            "Zhao, Minghao and Wu, Le and Liang, Yile and Chen, Lei and Zhang, Jian and "
            "Deng, Qilin and Wang, Kai and Shen, Xudong and Lv, Tangjie and Wu, Runze",
            "Investigating Accuracy-Novelty Performance for Graph-based Collaborative Filtering",
            "SIGIR",
            2022,
        ),
    )

    def forward(self, plain: Propagation, table: Tensor, batch: Batch | None) -> Propagation:
        return replace(plain, exponent=self.config.r)
