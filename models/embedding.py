"""The base class of models that train one embedding for each user and each item."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from torch import Tensor, nn

from ..common.errors import ShiftrecError
from ..splits.training_data import TrainingData
from .backends.runtime import Context
from .base import Capability, ScoreAdjuster, Stage, TrainedModel
from .components.base import EncoderChange, RankingLoss
from .config import Settings, TrainingSettings
from .nn.graph import Graph
from .nn.layers import smooth_embeddings
from .nn.propagation import Propagation
from .scorers import Scorer
from .training.batch import Batch, Step
from .training.sampling import BatchSampler


class EmbeddingModel(TrainedModel):
    """A model that scores by the inner product of embeddings. Subclasses define `encode`.

    Nodes 0 to n_users - 1 are the users, and the items follow them.

    Attributes:
        table: The input embeddings, of shape (n_nodes, dim).
        width: The number of columns that `encode` returns.
        node_counts: The number of users and the number of items.
        ranking: The ranking loss, which is BPR by default.
        encoder_change: The change to the propagation, which is the identity by default.
    """

    capabilities: ClassVar[frozenset[Capability]] = frozenset({"embeddings"})

    trains_through_encode: ClassVar[bool] = True
    """Declared next to a built-in `forward` that uses an `encode` which a subclass overrides."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        owner = next(base for base in cls.__mro__ if "forward" in vars(base))
        is_ignored = owner.__module__.startswith(
            "shiftrec."
        ) and "trains_through_encode" not in vars(owner)
        if "encode" in vars(cls) and owner is not cls and is_ignored:
            raise ShiftrecError(
                f"{cls.__name__} overrides encode(), which {owner.__name__}.forward() does not "
                "call in training. Define forward() too; it may return super().forward(batch)."
            )

    def __init__(self, data: TrainingData, config: TrainingSettings, context: Context) -> None:
        super().__init__(data, config, context)
        self.node_counts = [data.n_users, data.n_items]
        self.table = self.create_embedding_table(*self.node_counts)
        self.width = config.dim
        self.ranking = RankingLoss(Settings(), self)
        self.encoder_change = EncoderChange(Settings(), self)

    # Components are passed after construction, because their shapes depend on the final `width`.
    def set_encoder_change(self, encoder_change: EncoderChange) -> None:
        """Use `encoder_change` for the propagation."""
        self.encoder_change = encoder_change

    def set_ranking_loss(self, loss: RankingLoss) -> None:
        """Use `loss` for training, with the table width and initialization that it declares."""
        self.ranking = loss
        if loss.width_multiplier != 1:
            self.width *= loss.width_multiplier
            self.table = self.create_embedding_table(*self.node_counts, dim=self.width)
        if loss.auto_init_std is not None and self.config.init == "auto":
            nn.init.normal_(self.table, std=loss.auto_init_std)

    @cached_property
    def graph(self) -> Graph:
        """The training graph: all edges from users to items, followed by their reverses."""
        users = self.context.create_tensor(self.data.users)
        items = self.context.create_tensor(self.data.items + self.data.n_users)
        return Graph.create_undirected(users, items, sum(self.node_counts), self.context.engine)

    @cached_property
    def plain(self) -> Propagation:
        """One layer of symmetrically normalized propagation over the unmodified `graph`."""
        return Propagation.from_graphs(self.graph)

    @cached_property
    def sampler(self) -> BatchSampler:
        return BatchSampler(
            self.data, self.config, self.context, self.ranking.supports_grouped_batches
        )

    def solve(self) -> None:
        """Apply the graph-smoothed initialization, if `config.smoothing` is positive."""
        if self.config.smoothing:
            self.table.copy_(smooth_embeddings(self.table, self.plain, self.config.smoothing))

    def encode(self) -> Tensor:
        """Return the embeddings for inference, of shape (n_nodes, width)."""
        raise NotImplementedError(f"{type(self).__name__} must define encode().")

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """Return the embeddings for training, of shape (n_nodes, width), and an auxiliary loss."""
        return self.encode(), 0.0

    def compute_penalty(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """Return LightGCN's L2 penalty, which applies to the batch's rows of `table`.

        Args:
            embeddings: The result of `forward`, for subclasses that penalize the output.
        """
        return self.config.l2 / 2 * batch.compute_squared_norms(self.table)

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the sum of the ranking loss, the auxiliary loss and the penalty."""
        embeddings, auxiliary_loss = self(batch)
        expected_shape = sum(self.node_counts), self.width
        if getattr(embeddings, "shape", ())[:1] != expected_shape[:1]:
            raise ShiftrecError(
                f"{type(self).__name__} must encode the users and then the items as one tensor of "
                f"shape {expected_shape}, not as {getattr(embeddings, 'shape', type(embeddings))}."
            )
        ranking_loss = self.ranking(self.encoder_change.apply_temperature(embeddings), batch)
        return ranking_loss + auxiliary_loss + self.compute_penalty(embeddings, batch)

    def sample_batch(self, step: Step) -> Batch:
        """Sample the batch of `step`, with the negatives that the ranking loss requires."""
        return self.ranking.prepare_batch(self.sampler(step))

    def stages(self) -> Sequence[Stage]:
        pretraining = self.ranking.create_pretraining_stage(self.sampler)
        if pretraining is None:
            return [Stage(list(self.parameters()), self.sample_batch, self.compute_loss)]
        frozen = set(pretraining.parameters)
        trainable = [parameter for parameter in self.parameters() if parameter not in frozen]
        span = (pretraining.span[1], 1.0)
        return [pretraining, Stage(trainable, self.sample_batch, self.compute_loss, span)]

    def plain_scorer(self) -> Scorer:
        return self.ranking.create_scorer(*self.encode().split(self.node_counts))

    def diagnostics(self) -> dict[str, float]:
        saturated_count = int((self.data.user_degrees == self.data.n_items).sum())
        return {"users_without_negatives": saturated_count, **self.ranking.diagnostics()}

    def _get_score_adjuster(self) -> ScoreAdjuster | None:
        return self.ranking if self.ranking.adjusts_scores else self.score_adjustment
