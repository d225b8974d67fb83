"""PD and PDA: popularity deconfounding, without and with a popularity adjustment at inference."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import elu

from ...common.arrays import IndexArray
from ...common.citations import Citation
from ..config import Choice, Settings
from ..embedding import EmbeddingModel
from ..nn.losses import compute_bpr_loss
from ..scorers import ScoreArray, Scorer
from ..training.batch import Batch
from .base import RankingLoss

MIN_POPULARITY = 1e-3


class PDSettings(Settings):
    power: NonNegativeFloat = 0.02
    """The exponent of the popularity factor."""
    periods: PositiveInt = 9
    """The number of time intervals with equal interaction counts. It is 1 without timestamps."""

    search: ClassVar = {"power": Choice((0.02, 0.05, 0.1, 0.2))}


class PD(RankingLoss):
    """BPR on scores that are multiplied by the item's popularity in the interaction's period."""

    Config = PDSettings
    citations = (
        Citation(
            "zhang2021pda",
            "Zhang, Yang and Feng, Fuli and He, Xiangnan and Wei, Tianxin and Song, Chonggang and "
            "Ling, Guohui and Zhang, Yongdong",
            "Causal Intervention for Leveraging Popularity Bias in Recommendation",
            "SIGIR",
            2021,
        ),
    )
    supports_grouped_batches = False
    backbone_defaults: ClassVar = {"negatives": 1, "batches": 4, "epochs": 200}

    def __init__(self, config: PDSettings, model: EmbeddingModel) -> None:
        super().__init__(config, model)
        data, self.n_users = model.data, model.data.n_users
        periods = np.zeros_like(data.items)
        if data.times is not None:
            boundaries = np.quantile(data.times, np.arange(1, config.periods) / config.periods)
            periods = np.unique(np.searchsorted(boundaries, data.times), return_inverse=True)[1]
        counts = np.zeros((periods.max() + 1, data.n_items))
        np.add.at(counts, (periods, data.items), 1)
        scaled = (counts - counts.min(1, keepdims=True)) / np.ptp(counts, 1)[:, None].clip(min=1)
        self.periods = model.context.create_tensor(periods)
        self.popularity = model.context.create_tensor(scaled.clip(MIN_POPULARITY), torch.float32)

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        pairs, (positive, negative) = batch.positives, batch.compute_scores(vectors)
        periods, factors = self.periods[pairs.rows], self.popularity**self.config.power
        positive = (elu(positive) + 1) * factors[periods, pairs.items - self.n_users]
        negative = (elu(negative) + 1) * factors[periods[:, None], batch.negatives - self.n_users]
        return compute_bpr_loss(positive, negative, pairs)

    def diagnostics(self) -> dict[str, float]:
        return {"periods": len(self.popularity)}


class PDASettings(PDSettings):
    power: NonNegativeFloat = 0.16
    trend: NonNegativeFloat = 0.5
    """The multiple of the last period's popularity change that the prediction extrapolates."""


class PDA(PD):
    """PD with scores that are multiplied by the predicted popularity at inference."""

    Config = PDASettings
    adjusts_scores = True

    def predict_popularity(self) -> Tensor:
        """Return the popularity in the period after training, of shape (n_items,)."""
        latest = self.popularity[-2:]
        return (latest[-1] + self.config.trend * (latest[-1] - latest[0])).clamp(MIN_POPULARITY, 1)

    def create_scorer(self, users: Tensor, items: Tensor) -> Scorer:
        base_scorer = super().create_scorer(users, items)
        factors = (self.predict_popularity() ** self.config.power).cpu()

        def score_users(user_indices: IndexArray) -> ScoreArray:
            scores = torch.from_numpy(base_scorer(user_indices))
            # This form of ELU + 1 does not round large negative scores to 0.
            return ((scores.clamp(max=0).exp() + scores.clamp(min=0)) * factors).numpy()

        return score_users
