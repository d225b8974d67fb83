"""The base classes of all models, which are fitted to training data and score batches of users."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

import torch
from torch import Tensor, nn

from ..common.citations import Citation
from ..splits.training_data import InputName, TrainingData
from .backends.runtime import Context
from .config import Settings, TrainingSettings
from .scorers import ScoreArray, Scorer
from .training.batch import Step
from .training.sampling import BatchSampler

State = Mapping[str, Tensor]
Capability = Literal["embeddings", "linear_encoder", "replaceable_propagation"]
"""A property of a model that a component can require.

embeddings: The model is an `EmbeddingModel`, so its ranking loss can be replaced.
linear_encoder: The encoder processes each column of `table` independently, so a table of twice the
    width is equivalent to two models.
replaceable_propagation: The encoder obtains its propagation from `encoder_change`.
"""


class Configurable(nn.Module):
    """The common base class of models and components."""

    Config: ClassVar[type[Settings]] = Settings
    citations: ClassVar[tuple[Citation, ...]] = ()
    needs: ClassVar[frozenset[InputName]] = frozenset()
    """The optional fields of `TrainingData` that are required."""
    config: Any

    def diagnostics(self) -> dict[str, float]:
        """Return statistics that show whether the method works as intended, for run.json."""
        return {}


class ScoreAdjuster(Protocol):
    """The interface through which a model calls a component that adjusts its scores."""

    def adjusted_scorer(self, model: "Model", strength: float | None) -> Scorer: ...


class Model(Configurable):
    """A recommendation model. A closed-form subclass defines `solve` and `plain_scorer`."""

    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    is_deterministic: ClassVar[bool] = False
    """Whether `solve` and the scorer ignore the seed, so that one fit serves all seeds."""

    def __init__(self, data: TrainingData, config: Settings, context: Context) -> None:
        super().__init__()
        self.data, self.config, self.context = data, config, context
        self.score_adjustment: ScoreAdjuster | None = None

    def set_score_adjustment(self, adjustment: ScoreAdjuster | None) -> None:
        """Register `adjustment` as the submodule that `create_scorer` applies, or remove it."""
        self.score_adjustment = adjustment

    def solve(self) -> None:
        """Compute the state that needs no gradient steps, and register it as buffers."""

    def plain_scorer(self) -> Scorer:
        """Return the scorer without a score adjustment.

        Returns:
            A thread-safe function from user indices of shape (batch_size,) to a new float32 or
            float64 array of shape (batch_size, n_items).
        """
        raise NotImplementedError(f"{type(self).__name__} must define plain_scorer().")

    def create_scorer(self, strength: float | None = None) -> Scorer:
        """Switch to evaluation mode, and return the adjusted scorer of the current parameters.

        Args:
            strength: Replaces the `strength` setting of the component that adjusts the scores.
        """
        self.eval()
        with torch.no_grad():
            if (adjuster := self._get_score_adjuster()) is None:
                return self.plain_scorer()
            return adjuster.adjusted_scorer(self, strength)

    def load_state(self, state: State) -> None:
        """Load a `state_dict`, including the buffers that `solve` has not yet registered."""
        for name, value in state.items():
            if "." not in name and not isinstance(getattr(self, name, None), Tensor):
                self.register_buffer(name, value)
        self.load_state_dict(state)

    def get_link_weights(self) -> ScoreArray | None:
        """Return the learned weight of each link of `data.social`, or None if there are none."""
        return None

    def _get_score_adjuster(self) -> ScoreAdjuster | None:
        return self.score_adjustment


@dataclass(frozen=True, eq=False)
class Stage:
    """A loss with the parameters that it updates.

    Stages with overlapping spans each perform one update per step. Others run in sequence.
    """

    parameters: Sequence[nn.Parameter]
    sampler: Callable[[Step], Any]
    """Returns a step's batch."""
    loss: Callable[[Any], Tensor]
    """Returns the scalar loss of that batch."""
    span: tuple[float, float] = (0.0, 1.0)
    """The start and the end of the stage, as fractions of all training steps."""


class TrainedModel(Model):
    """A model that is trained by gradient descent. Subclasses define `stages`."""

    Config: ClassVar[type[Settings]] = TrainingSettings
    config: TrainingSettings

    @cached_property
    def sampler(self) -> BatchSampler:
        return BatchSampler(self.data, self.config, self.context)

    def stages(self) -> Sequence[Stage]:
        """Return the training stages, in the order of their updates within a step."""
        raise NotImplementedError(f"{type(self).__name__} must define stages().")

    def get_embedding_parameters(self) -> list[nn.Parameter]:
        """Return the parameters that train at `lr`. The others train at `lr * network_lr`.

        By default, these are the parameters whose names end in "table", including a component's.
        """
        return [parameter for name, parameter in self.named_parameters() if name.endswith("table")]

    def create_embedding_table(self, *row_counts: int, dim: int | None = None) -> nn.Parameter:
        """Return embeddings of shape (sum(row_counts), dim), initialized as `config.init` states.

        Args:
            row_counts: The number of nodes of each type. Xavier initialization scales each type's
                block separately.
            dim: The number of columns. The default is `config.dim`.
        """
        table = torch.empty(sum(row_counts), dim or self.config.dim)
        std = self.config.get_init_std(len(self.data.users))
        for block in table.split(row_counts):
            if std == "xavier":
                nn.init.xavier_uniform_(block)
            else:
                nn.init.normal_(block, std=std)
        return nn.Parameter(table)
