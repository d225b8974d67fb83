"""BPR-MF: matrix factorization with the Bayesian personalized ranking loss."""

from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ....common.citations import Citation
from ...config import LearningRate, TrainingSettings
from ...embedding import EmbeddingModel


class MFSettings(TrainingSettings):
    epochs: PositiveInt = 600
    lr: LearningRate = 0.01
    l2: NonNegativeFloat = 3e-3
    checks: PositiveInt = 16

    paper: ClassVar = {**TrainingSettings.paper, "epochs": 100}


class MF(EmbeddingModel):
    """An embedding model whose encoder is the identity."""

    Config = MFSettings
    citations = (
        Citation(
            "rendle2009bpr",
            "Rendle, Steffen and Freudenthaler, Christoph and Gantner, Zeno and "
            "Schmidt-Thieme, Lars",
            "BPR: Bayesian Personalized Ranking from Implicit Feedback",
            "UAI",
            2009,
        ),
    )
    capabilities = frozenset({"embeddings", "linear_encoder"})

    def encode(self) -> Tensor:
        return self.table
