"""LogPop: a popularity penalty without training, which is the baseline for debiasing methods."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from ...common.arrays import IndexArray
from ..base import Model
from ..config import Settings
from ..scorers import ScoreArray, Scorer
from .base import ScoreAdjustment


class LogPopSettings(Settings):
    strength: NonNegativeFloat = 0.2


class LogPop(ScoreAdjustment):
    """Each user's scores divided by their standard deviation, minus strength * log(1 + degree)."""

    Config = LogPopSettings
    strengths: ClassVar = (0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.5, 4.0)

    def adjusted_scorer(self, model: Model, strength: float | None) -> Scorer:
        base_scorer = model.plain_scorer()
        strength = self.config.strength if strength is None else strength
        if not strength:
            return base_scorer
        penalties = (strength * np.log1p(model.data.item_degrees)).astype(np.float32)

        def score_users(users: IndexArray) -> ScoreArray:
            scores = base_scorer(users)
            scores = scores if scores.dtype.kind == "f" else scores.astype(float)
            stds = scores.std(1, keepdims=True)
            scores /= np.where(stds > 0, stds, 1)
            scores -= penalties
            return scores

        return score_users
