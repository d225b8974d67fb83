"""DCCF's exposure model."""

import torch
from torch import Tensor, nn

from .....splits.training_data import TrainingData
from ....nn.graph import compute_pair_dots
from ....nn.layers import gather_rows
from ....nn.losses import compute_bpr_loss, estimate_propensities
from ....training.batch import Batch


class ExposureModel(nn.Module):
    """Matrix factorization with biases, whose scores are divided by the item's propensity."""

    divisors: Tensor
    """The clipped propensities, of shape (n_items,)."""

    def __init__(
        self, table: nn.Parameter, data: TrainingData, power: float, min_propensity: float
    ) -> None:
        super().__init__()
        self.table, self.n_users = table, data.n_users
        self.bias_table = nn.Parameter(torch.zeros(len(table)))
        self.offset = nn.Parameter(torch.tensor(0.1))
        propensities = estimate_propensities(data, power)
        self.register_buffer("divisors", propensities.clamp(min=min_propensity))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Return the exposure score of each pair of a user index and an item index."""
        nodes = items + self.n_users
        biases = (
            gather_rows(self.bias_table, users) + gather_rows(self.bias_table, nodes) + self.offset
        )
        return (compute_pair_dots(self.table, users, nodes) + biases) / self.divisors[items]

    def compute_loss(self, batch: Batch, l2: float) -> Tensor:
        """Return the BPR loss, plus `l2` times the squared norms of both tables."""
        users, nodes = batch.pairs
        scores = self(users, nodes - self.n_users)
        ranking_loss = compute_bpr_loss(*batch.split_scores(scores), batch.positives)
        return ranking_loss + l2 * (self.table.square().sum() + self.bias_table.square().sum())

    @torch.no_grad()
    def compute_weights(self, users: Tensor, candidates: Tensor) -> Tensor:
        """Return the softmax of each user's scores for `candidates`, of shape (n_pairs, k)."""
        scores = self(users.repeat_interleave(candidates.shape[1]), candidates.flatten())
        return scores.view_as(candidates).softmax(1)

    def compute_factors(self) -> tuple[Tensor, Tensor]:
        """Return user factors and item factors whose inner products are the exposure scores."""
        biases = self.bias_table[:, None]
        ones = torch.ones_like(biases)
        users = torch.cat([self.table, biases + self.offset, ones], 1)[: self.n_users]
        items = torch.cat([self.table, ones, biases], 1)[self.n_users :]
        return users, items / self.divisors[:, None]
