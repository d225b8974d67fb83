"""The base classes of components: encoder changes, ranking losses and score adjustments.

A component declares its requirements and never modifies the model that it is passed to.
"""

from typing import ClassVar

from torch import Tensor

from ...common.errors import ShiftrecError
from ..base import Capability, Configurable, Model, Stage
from ..config import Settings, SettingValues
from ..nn.losses import compute_bpr_loss
from ..nn.propagation import Propagation
from ..scorers import Scorer, create_inner_product_scorer
from ..training.batch import Batch
from ..training.sampling import BatchSampler

CAPABILITY_DESCRIPTIONS: dict[Capability, str] = {
    "embeddings": "trained user and item embeddings, as in mf or lightgcn",
    "linear_encoder": "a linear encoder, as in mf or lightgcn",
    "replaceable_propagation": "LightGCN's propagation, as in lightgcn or sgl",
}


class Component(Configurable):
    """A submodule of a model that replaces one step of its training or scoring."""

    required_capability: ClassVar[Capability | None] = None
    backbone_defaults: ClassVar[SettingValues] = {}
    """The values that replace the backbone's defaults under the `fast` recipe."""
    adjusts_scores: ClassVar[bool] = False
    """Whether the model obtains its scorer from `adjusted_scorer`."""
    strengths: ClassVar[tuple[float, ...]] = ()
    """The candidates for a `strength` setting that affects scores but not training."""

    def __init__(self, config: Settings, model: Model) -> None:
        """Initialize the component for `model`, which it may read but must not store."""
        super().__init__()
        self.config = config

    @classmethod
    def describe_incompatibility(cls, backbone: type[Model]) -> str | None:
        """Return the reason why the component does not support `backbone`, or else None."""
        if cls.required_capability is None or cls.required_capability in backbone.capabilities:
            return None
        return f"it requires {CAPABILITY_DESCRIPTIONS[cls.required_capability]}"


class EncoderChange(Component):
    """A change to the propagation of a LightGCN encoder. The base class is the identity."""

    required_capability = "replaceable_propagation"

    def forward(self, plain: Propagation, table: Tensor, batch: Batch | None) -> Propagation:
        """Return the propagation that the encoder applies.

        Args:
            plain: The model's unmodified propagation.
            table: The input embeddings, of shape (n_nodes, dim).
            batch: The training batch, or None for inference.
        """
        return plain

    def apply_temperature(self, embeddings: Tensor) -> Tensor:
        """Return the input of the ranking loss, in the shape of the encoder's `embeddings`."""
        return embeddings


class RankingLoss(Component):
    """A loss on a model's embeddings, with the corresponding scorer. The base class is BPR."""

    required_capability: ClassVar[Capability | None] = "embeddings"
    supports_grouped_batches: ClassVar[bool] = True
    """Whether all of a user's positives may share one set of negatives."""
    width_multiplier: ClassVar[int] = 1
    """The number of embeddings of `dim` columns per node. Values above 1 need a linear encoder."""
    auto_init_std: ClassVar[float | None] = None
    """The standard deviation for `init="auto"`, if it must not depend on the dataset's size."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        is_inherited = any(hasattr(base, "compute_losses") for base in cls.__bases__)
        if "compute_losses" in vars(cls) and "forward" not in vars(cls) and not is_inherited:
            raise ShiftrecError(
                f"{cls.__name__} defines compute_losses(), which only a PairwiseLoss calls. "
                "Subclass PairwiseLoss, or define forward()."
            )

    def prepare_batch(self, batch: Batch) -> Batch:
        """Return the batch to train on, for example with resampled negatives."""
        return batch

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Return the scalar loss of `batch`.

        Args:
            vectors: The embeddings of the users and then the items, of shape (n_nodes, width).
        """
        return compute_bpr_loss(*batch.compute_scores(vectors), batch.positives)

    def create_pretraining_stage(self, sampler: BatchSampler) -> Stage | None:
        """Return a stage that runs before the main one, after which its parameters are frozen."""
        return None

    def create_scorer(self, users: Tensor, items: Tensor) -> Scorer:
        """Return the scorer for embeddings of shapes (n_users, width) and (n_items, width)."""
        return create_inner_product_scorer(users, items)

    def adjusted_scorer(self, model: Model, strength: float | None) -> Scorer:
        """Return the model's final scorer, if `adjusts_scores` is true. See `ScoreAdjustment`."""
        return model.plain_scorer()


class PairwiseLoss(RankingLoss):
    """A loss on inner products. Subclasses define `compute_losses`."""

    def compute_losses(self, positive: Tensor, negative: Tensor) -> Tensor:
        """Return each training pair's loss, of shape (n_pairs,), (n_pairs, 1) or (n_pairs, k).

        Args:
            positive: The scores of the training pairs, of shape (n_pairs, 1).
            negative: The scores of each pair's user for k negative items, of shape (n_pairs, k).
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute_losses().")

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        pairs, (positive, negative) = batch.positives, batch.compute_scores(vectors)
        losses = self.compute_losses(positive[:, None], negative.index_select(0, pairs.groups))
        if losses.shape[:1] != positive.shape:
            raise ValueError(
                f"compute_losses returned shape {tuple(losses.shape)}; expected {len(positive)} "
                "rows, one for each pair, so that the sampler's weights can be applied."
            )
        return pairs.weights @ losses.reshape(len(positive), -1).mean(1)


class ScoreAdjustment(Component):
    """A change to any model's scores after training. Subclasses define `adjusted_scorer`."""

    adjusts_scores = True

    def adjusted_scorer(self, model: Model, strength: float | None) -> Scorer:
        """Return a scorer that wraps `model.plain_scorer()`.

        Args:
            strength: One of `strengths`, or else the `strength` setting. It is None if the
                class has no `strengths`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define adjusted_scorer().")
