"""Typed settings of models and components, with their recipes, presets and search spaces."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, pi, sqrt
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from ..common.io import convert_to_builtin

Recipe = Literal["fast", "paper"]
Weighting = Literal["users", "edges", "capped"]
Schedule = Literal["cosine", "linear", "exponential"]
UnitInterval = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]
DecayRate = DropRate
LearningRate = PositiveFloat | Literal["auto"]
InitStd = PositiveFloat | Literal["auto", "xavier"]
SettingValues = Mapping[str, Any]

AUTO_LEARNING_RATE, AUTO_INIT_STD = 0.03, 0.2
"""The maximum values of `lr="auto"` and `init="auto"`."""
AUTO_PAIR_COUNT, AUTO_STEP_COUNT = 1_000_000, 900
"""The numbers of training pairs and of steps for which those values were tuned."""
MIN_AUTO_SCALE = 0.1
"""With a lower learning rate, training can end while the model has learned only popularity."""


@dataclass(frozen=True)
class Choice:
    """A search space of discrete values."""

    values: tuple[Any, ...]

    def __post_init__(self) -> None:
        # Unlike NumPy scalars, Python values can be hashed and stored as JSON.
        object.__setattr__(self, "values", tuple(map(convert_to_builtin, self.values)))

    @property
    def samples(self) -> tuple[Any, ...]:
        """The values that must be valid for the whole space to be valid."""
        return self.values

    def is_at_boundary(self, value: Any) -> bool:
        """Return whether `value` is a non-zero extreme of three or more numbers."""
        is_numeric = all(type(each) in (int, float) for each in self.values)
        if not is_numeric or len(self.values) < 3:
            return False
        return value != 0 and value in (min(self.values), max(self.values))


@dataclass(frozen=True)
class LogRange:
    """A search space that is log-uniform between `low` and `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            object.__setattr__(self, name, float(getattr(self, name)))
        if not 0 < self.low <= self.high < inf:
            raise ValueError(f"expected 0 < low <= high, not low={self.low} and high={self.high}")

    @property
    def samples(self) -> tuple[Any, ...]:
        """The values that must be valid for the whole space to be valid."""
        # The last one is almost never an integer, so that an integer setting rejects the range.
        return self.low, self.high, self.low + (self.high - self.low) / pi

    def is_at_boundary(self, value: float) -> bool:
        """Return whether `value` is in the lowest or the highest tenth of the logarithmic range."""
        margin = (self.high / self.low) ** 0.1
        return value < self.low * margin or value > self.high / margin


SearchSpace = Mapping[str, Choice | LogRange]


class Settings(BaseModel):
    """The hyperparameters of a model or a component.

    The fields' defaults are the `fast` recipe, and the table `paper` is the `paper` recipe. A class
    with a `preset` field has one further table for each recipe and preset.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    paper: ClassVar[SettingValues] = {}
    """The values that replace the fields' defaults under the `paper` recipe."""
    presets: ClassVar[Mapping[str, SettingValues]] = {}
    """By preset, the values that replace the fields' defaults under the `fast` recipe."""
    paper_presets: ClassVar[Mapping[str, SettingValues]] = {}
    """By preset, the values that are added to `paper`."""
    search: ClassVar[SearchSpace] = {}
    """The search space for hyperparameter tuning."""
    paper_search: ClassVar[SearchSpace] = {}
    """The entries that are added to `search` under the `paper` recipe."""

    @classmethod
    def get_defaults(cls, recipe: Recipe, preset: str = "") -> dict[str, Any]:
        """Return the values that replace the fields' defaults under `recipe` and `preset`."""
        if recipe == "fast":
            return dict(cls.presets.get(preset, {}))
        return {**cls.paper, **cls.paper_presets.get(preset, {})}

    @classmethod
    def get_default_preset(cls) -> str:
        """Return the default of the `preset` field, or "" if the class has no such field."""
        field = cls.model_fields.get("preset")
        return field.default if field else ""

    @classmethod
    def get_search_space(cls, recipe: Recipe) -> dict[str, Choice | LogRange]:
        return {**cls.search, **(cls.paper_search if recipe == "paper" else {})}


class TrainingSettings(Settings):
    """The hyperparameters of every model that is trained by gradient descent."""

    epochs: PositiveInt = 1200
    """The maximum number of passes over the training pairs."""
    batch_size: PositiveInt | None = None
    batches: PositiveInt = 1
    """The minimum number of steps per epoch. With 1 and no `batch_size`, batches are grouped."""
    sampler: Weighting = "users"
    """The unit of equal weight: a user, a pair, or a pair up to 40 per user."""
    negatives: PositiveInt = 16
    lr: LearningRate = 0.02
    """The learning rate of `TrainedModel.get_embedding_parameters()`."""
    network_lr: PositiveFloat = 1.0
    """The learning rate of all other parameters, as a multiple of `lr`."""
    schedule: Schedule = "cosine"
    final_lr: UnitInterval = 0.0
    """The learning rate at the end of the schedule, as a fraction of `lr`. 1 keeps it constant."""
    beta1: DecayRate = 0.9
    beta2: DecayRate = 0.9
    epsilon: PositiveFloat = 1e-10
    damping: NonNegativeFloat = 0.0
    """`damping / n_nodes` is added to `epsilon`. Like small batches, it slows low-degree nodes."""
    checks: PositiveInt = 24
    """The number of validations in a complete training."""
    patience: UnitInterval = 0.3
    """The fraction of all steps without a better validation score that stops training early."""
    dim: PositiveInt = 64
    init: InitStd = 0.03
    """The standard deviation of the initial embeddings."""
    smoothing: NonNegativeInt = 0
    """The number of graph propagation iterations that are applied to the initial embeddings."""
    l2: NonNegativeFloat = 1e-4

    paper: ClassVar[SettingValues] = {
        "epochs": 1000,
        "batch_size": 2048,
        "batches": 1,
        "negatives": 1,
        "lr": 1e-3,
        "network_lr": 1.0,
        "schedule": "cosine",
        "final_lr": 1.0,
        "beta1": 0.9,
        "beta2": 0.999,
        "epsilon": 1e-8,
        "damping": 0.0,
        "checks": 100,
        "patience": 0.3,
        "init": 0.1,
        "smoothing": 0,
        "l2": 1e-4,
    }
    search: ClassVar[SearchSpace] = {"l2": LogRange(1e-5, 3e-2)}

    def get_learning_rate(self, pair_count: int, max_steps: int) -> float:
        """Return `lr`, with "auto" resolved for this number of training pairs and of steps."""
        if self.lr != "auto":
            return self.lr
        # A shorter training needs a higher learning rate to move the parameters equally far.
        step_scale = max(1.0, AUTO_STEP_COUNT / max_steps)
        return AUTO_LEARNING_RATE * min(1.0, _compute_auto_scale(pair_count) * step_scale)

    def get_init_std(self, pair_count: int) -> float | Literal["xavier"]:
        """Return `init`, with "auto" resolved for this number of training pairs."""
        return AUTO_INIT_STD * _compute_auto_scale(pair_count) if self.init == "auto" else self.init

    @property
    def unvalidated_fraction(self) -> float:
        """The initial fraction of steps in which a checkpoint would not represent the method."""
        return 0.0


def _compute_auto_scale(pair_count: int) -> float:
    """Apply Adam's square-root scaling rule. Without it, a small dataset overfits immediately."""
    return min(1.0, max(sqrt(pair_count / AUTO_PAIR_COUNT), MIN_AUTO_SCALE))
