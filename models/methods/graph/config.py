"""The base classes of the graph methods' settings."""

from pydantic import NonNegativeInt, PositiveInt

from ...config import DecayRate, InitStd, Schedule, TrainingSettings, UnitInterval, Weighting

SMOOTHING_UNVALIDATED_FRACTION = 0.05
"""The smoothed initialization already ranks above chance, so it must not become a checkpoint."""


class GraphSettings(TrainingSettings):
    """Propagation from a graph-smoothed initialization, with low decay rates for Adam's moments."""

    layers: NonNegativeInt = 3
    schedule: Schedule = "linear"
    beta1: DecayRate = 0.7
    beta2: DecayRate = 0.7
    init: InitStd = 0.2
    smoothing: NonNegativeInt = 12

    @property
    def unvalidated_fraction(self) -> float:
        return SMOOTHING_UNVALIDATED_FRACTION if self.smoothing else 0.0


class AuxiliaryLossSettings(GraphSettings):
    """For a method with an auxiliary loss whose weight has a warm-up."""

    sampler: Weighting = "edges"
    patience: UnitInterval = 1.0
    """Early stopping is disabled, because the validation score decreases during the warm-up."""
    checks: PositiveInt = 8
    ramp: UnitInterval = 0.2
    """The fraction of all steps over which the auxiliary loss's weight increases from 0."""

    @property
    def unvalidated_fraction(self) -> float:
        return max(self.ramp, super().unvalidated_fraction)
