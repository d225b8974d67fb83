"""CausalDiffRec's environment generator: policies that add or remove a few edges per user."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .....splits.training_data import TrainingData
from ....backends.runtime import Context
from ....nn.graph import Graph, compute_pair_dots
from ....nn.propagation import Propagation
from ....training.sampling import NegativeSampler

BASELINE_DECAY = 0.9


@dataclass(frozen=True, eq=False)
class Environment:
    edits: Tensor
    """The indices of the generator's candidate edges that are toggled."""
    log_probability: Tensor
    """The log probability of a user's edits, averaged over the users."""


class EnvironmentGenerator(nn.Module):
    """One low-rank policy per environment, over the training edges and a fixed sample of others."""

    users: Tensor
    items: Tensor
    signs: Tensor
    """For each candidate edge, -1 if an edit removes it and 1 if an edit adds it."""
    baseline: Tensor
    """The exponential moving average of the reward."""

    def __init__(
        self,
        data: TrainingData,
        environment_count: int,
        rank: int,
        unseen_count: int,
        context: Context,
    ) -> None:
        super().__init__()
        self.n_nodes = data.n_users + data.n_items
        sampler = NegativeSampler(data.matrix)
        users = sampler.counts.nonzero()[:, 0]
        unseen_keys = users[:, None] * data.n_items + sampler.sample_items(users, unseen_count)
        seen_keys = torch.tensor(data.users * data.n_items + data.items)
        keys = torch.cat([seen_keys, unseen_keys.flatten()]).unique()
        self.register_buffer("users", keys // data.n_items, persistent=False)
        self.register_buffer("items", keys % data.n_items + data.n_users, persistent=False)
        self.register_buffer("signs", 1 - 2.0 * torch.isin(keys, seen_keys), persistent=False)
        self.register_buffer("baseline", torch.zeros(()))
        self.policies = nn.Parameter(0.1 * torch.randn(environment_count, self.n_nodes, rank))
        endpoints = (self.items.to(context.device), self.users.to(context.device))
        self.candidate_graph = Graph(*endpoints, self.n_nodes, context.engine)

    def compute_probabilities(self, policy: Tensor) -> Tensor:
        """Return the softmax over each user's candidate edges, of shape (n_candidates,)."""
        return self.candidate_graph.softmax(compute_pair_dots(policy, self.users, self.items))

    def forward(self, edit_count: int) -> list[Environment]:
        """Sample `edit_count` edits per user from each policy, with replacement."""
        last = self.users.unique_consecutive(return_counts=True)[1].cumsum(0)[:, None] - 1
        first = torch.cat([last.new_zeros(1, 1), last[:-1] + 1])
        environments = []
        for policy in self.policies:
            probabilities = self.compute_probabilities(policy)
            # Inverse transform sampling: each user has one interval of a shared cumulative sum.
            cumulative = probabilities.detach().double().cumsum(0)
            low = cumulative[first] - probabilities.detach()[first]
            draws = cumulative.new_empty(len(last), edit_count).uniform_()
            points = low + (cumulative[last] - low) * draws
            edits = torch.searchsorted(cumulative, points).clamp(first, last).flatten()
            log_probabilities = probabilities.index_select(0, edits).clamp(min=1e-30).log()
            environments.append(Environment(edits.unique(), log_probabilities.sum() / len(last)))
        return environments

    def apply_edits(self, propagation: Propagation, edits: Tensor) -> Propagation:
        """Return `propagation` with an additional graph of the edits, of weight 1 or -1."""
        changes = Graph.create_undirected(self.users[edits], self.items[edits], self.n_nodes)
        signs = self.signs[edits].repeat(2)
        degrees = propagation.degrees.index_add(0, changes.receivers, signs)
        return Propagation([*propagation.terms, (changes, signs)], degrees)

    def compute_policy_loss(self, environments: list[Environment], reward: Tensor) -> Tensor:
        """Return the REINFORCE loss that maximizes `reward`, and update `baseline`."""
        advantage = reward.detach() - self.baseline
        self.baseline += (1 - BASELINE_DECAY) * advantage
        log_probabilities = [environment.log_probability for environment in environments]
        return -advantage * torch.stack(log_probabilities).sum()
