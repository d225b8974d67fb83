"""DCCF's settings, preference model and training stages."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import relu

from .....common import citations as papers
from .....splits.training_data import TrainingData
from ....backends.runtime import Context
from ....base import Stage, TrainedModel
from ....config import (
    Choice,
    DecayRate,
    DropRate,
    LearningRate,
    LogRange,
    TrainingSettings,
    UnitInterval,
    Weighting,
)
from ....nn.features import encode_features, get_default_text_encoder
from ....nn.layers import apply_dropout, gather_rows
from ....nn.losses import compute_bpr_loss
from ....scorers import Scorer
from ....training.batch import Batch
from .exposure import ExposureModel
from .kernels import compute_weighted_relu_sum
from .scoring import compute_expected_relu, create_factorized_scorer

DIAGNOSTIC_SAMPLE_SIZE = 4096


class DCCFSettings(TrainingSettings):
    epochs: PositiveInt = 60
    batch_size: PositiveInt | None = 2048
    batches: PositiveInt = 16
    sampler: Weighting = "edges"
    negatives: PositiveInt = 1
    lr: LearningRate = 0.01
    network_lr: PositiveFloat = 0.3
    beta2: DecayRate = 0.99
    checks: PositiveInt = 8
    l2: NonNegativeFloat = 1e-5
    layers: PositiveInt = 1
    samples: NonNegativeInt = 10
    """The number of counterfactually exposed items. 0 disables the adjustment, as an ablation."""
    draws: PositiveInt = 2
    """The number of samples of the feature noise."""
    feature_noise: NonNegativeFloat = 0.1
    drop_rate: DropRate = 0.2
    reference_sets: PositiveInt = 4
    """The number of fixed sets of `samples` items that all pairs share at inference."""
    propensity_power: NonNegativeFloat = 0.5
    propensity_floor: float = Field(0.1, gt=0, le=1)
    exposure_share: UnitInterval = 0.2
    """The fraction of all steps that trains the exposure model."""
    text_encoder: str = Field(default_factory=get_default_text_encoder)

    paper: ClassVar = {
        **TrainingSettings.paper,
        "epochs": 125,
        "batch_size": 128,
        "init": 0.01,
        "l2": 1.5e-4 / 128,
    }
    search: ClassVar = {"l2": LogRange(1e-7, 1e-4), "propensity_power": Choice((0.5, 1.0))}


class DCCF(TrainedModel):
    """A preference network whose output is averaged over items that might have been exposed."""

    Config = DCCFSettings
    config: DCCFSettings
    needs = frozenset({"item_features"})
    citations = (papers.DCCF,)
    features: Tensor
    """The encoded item features, of shape (n_items, feature_dim)."""
    references: Tensor
    """The counterfactual items for inference, of shape (reference_sets, samples)."""
    fixed_noise: Tensor
    """The feature noise for inference with several layers, of shape (draws, feature_dim)."""

    def __init__(self, data: TrainingData, config: DCCFSettings, context: Context) -> None:
        super().__init__(data, config, context)
        assert data.item_features is not None
        self.register_buffer("features", encode_features(data.item_features, config.text_encoder))
        dim, feature_dim = config.dim, self.features.shape[1]
        table = self.create_embedding_table(data.n_users, data.n_items)
        self.exposure = ExposureModel(table, data, config.propensity_power, config.propensity_floor)
        self.user_table = self.create_embedding_table(data.n_users)
        self.item_table = self.create_embedding_table(data.n_items)
        self.from_item = nn.Linear(dim, dim, bias=False)
        self.from_features = nn.Linear(feature_dim, dim)
        self.deeper = nn.ModuleList(nn.Linear(dim, dim) for _ in range(config.layers - 1))
        shape = (config.reference_sets if config.samples else 1, config.samples)
        self.register_buffer("references", torch.randint(data.n_items, shape))
        self.register_buffer("fixed_noise", torch.randn(config.draws, feature_dim))

    def stages(self) -> Sequence[Stage]:
        """Return a stage for the exposure model, followed by one for the preference model."""
        boundary = self.config.exposure_share
        exposure_loss = partial(self.exposure.compute_loss, l2=self.config.l2)
        return [
            Stage(list(self.exposure.parameters()), self.sampler, exposure_loss, (0, boundary)),
            Stage(
                self._get_preference_parameters(), self.sampler, self.compute_loss, (boundary, 1)
            ),
        ]

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the preference model's BPR loss with its L2 penalty."""
        users, nodes = batch.pairs
        targets = nodes - self.data.n_users
        shape = (len(users), self.config.samples)
        counterfactuals = torch.randint(self.data.n_items, shape, device=users.device)
        candidates = torch.cat([targets[:, None], counterfactuals], 1)
        scores = self.sample_front_door_scores(users, candidates)
        squares = [parameter.square().sum() for parameter in self._get_preference_parameters()]
        penalty = torch.stack(squares).sum()
        ranking_loss = compute_bpr_loss(*batch.split_scores(scores), batch.positives)
        return ranking_loss + self.config.l2 * penalty

    def sample_front_door_scores(self, users: Tensor, candidates: Tensor) -> Tensor:
        """Return a Monte Carlo estimate of each pair's score, of shape (n_pairs,).

        Args:
            users: User indices, of shape (n_pairs,).
            candidates: Item indices, of shape (n_pairs, 1 + samples). Column 0 is the target item,
                whose features are the mediator for all columns.
        """
        config = self.config
        rate = config.drop_rate if self.training else 0.0
        noise = self.features.new_empty(len(users), config.draws, self.features.shape[1]).normal_()
        target_features = gather_rows(self.features, candidates[:, :1])
        noisy_features = noise.mul_(config.feature_noise).add_(target_features)
        item_terms = gather_rows(self.from_item(self.item_table), candidates)
        feature_terms = self.from_features(noisy_features)
        weights = self.exposure.compute_weights(users, candidates) / config.draws
        if item_terms.is_cpu and not self.deeper:
            outputs = compute_weighted_relu_sum(item_terms, feature_terms, weights)
        else:
            hidden = (item_terms[:, :, None] + feature_terms[:, None]).relu_()
            for layer in self.deeper:
                hidden = relu(layer(apply_dropout(hidden, rate)))
            outputs = torch.einsum("pc,pcdk->pk", weights, hidden)
        return (gather_rows(self.user_table, users) * apply_dropout(outputs, rate)).sum(1)

    def plain_scorer(self) -> Scorer:
        return create_factorized_scorer(
            self.user_table,
            self.from_item(self.item_table),
            self._compute_expected_outputs,
            self.exposure,
            self.references,
        )

    def diagnostics(self) -> dict[str, float]:
        """Return statistics of the exposure weights. A target weight of 1 means no adjustment."""
        last_index, size = len(self.data.users) - 1, DIAGNOSTIC_SAMPLE_SIZE
        rows = torch.linspace(0, last_index, size, dtype=torch.float64, device=self.context.device)
        users, nodes = self.sampler.users[rows.long()], self.sampler.items[rows.long()]
        targets = nodes - self.data.n_users
        candidates = torch.cat([targets[:, None], self.references[:1].expand(size, -1)], 1)
        weights = self.exposure.compute_weights(users, candidates)
        entropy = torch.special.entr(weights).sum(1).mean()
        return {"target_weight": weights[:, 0].mean().item(), "weight_entropy": entropy.item()}

    def _get_preference_parameters(self) -> list[nn.Parameter]:
        excluded = set(self.exposure.parameters())
        return [parameter for parameter in self.parameters() if parameter not in excluded]

    def _compute_expected_outputs(self, item_terms: Tensor) -> Tensor:
        """Return the last layer for every target item, averaged over the feature noise."""
        inputs = item_terms + self.from_features(self.features)
        noise_weights = self.config.feature_noise * self.from_features.weight
        if not self.deeper:
            return compute_expected_relu(inputs, noise_weights.norm(dim=1))
        hidden = relu(inputs + (self.fixed_noise @ noise_weights.T)[:, None])
        for layer in self.deeper:
            hidden = relu(layer(hidden))
        return hidden.mean(0)
