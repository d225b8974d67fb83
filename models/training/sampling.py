"""The sampling of training batches and of negative items."""

from functools import cached_property
from math import ceil

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ...common.errors import ShiftrecError
from ...splits.training_data import TrainingData
from ..backends.base import ComplementIndex
from ..backends.dispatch import get_backend
from ..backends.runtime import Context, use_seed
from ..config import TrainingSettings
from .batch import Batch, Positives, Step, sample_by_weight

PAIRS_PER_USER = 40
"""With `sampler="capped"`, a user has the weight of at most this many pairs."""
MAX_RUN_COUNT = 1024


class NegativeSampler:
    """Samples the columns that are absent from the rows of a sparse `matrix`, without rejection.

    Each method takes row indices of shape (n,), and computes on their device.
    """

    def __init__(self, matrix: csr_array) -> None:
        self._matrix = matrix.sorted_indices()
        self.counts = matrix.shape[1] - torch.tensor(matrix.indptr, dtype=torch.int64).diff()
        """The number of absent columns in each row, on the CPU."""
        self._device_data: dict[torch.device, tuple[ComplementIndex, Tensor]] = {}

    def select_by_rank(self, rows: Tensor, ranks: Tensor) -> Tensor:
        """Return each row's absent columns with these 0-based `ranks`, of shape (n, any)."""
        index, _ = self._get_device_data(rows.device)
        return index.select_by_rank(rows, ranks)

    def count_below(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Return the number of each row's absent columns below `columns`, of shape (n, any)."""
        index, _ = self._get_device_data(rows.device)
        return index.count_below(rows, columns)

    def sample_items(self, rows: Tensor, count: int) -> Tensor:
        """Return independent, uniform absent columns for each row, of shape (n, count)."""
        index, counts = self._get_device_data(rows.device)
        return index.select_by_rank(rows, sample_integers(counts[rows, None].expand(-1, count)))

    def sample_item_runs(self, rows: Tensor, count: int) -> Tensor:
        """Sample like `sample_items`, but give runs of consecutive rows nearby columns.

        Each row's columns are still independent and uniform, and their embeddings are read faster.
        """
        index, counts = self._get_device_data(rows.device)
        run_length = ceil(len(rows) / MAX_RUN_COUNT)
        run_count = ceil(len(rows) / run_length)
        starts = torch.rand(run_count, 1, count, dtype=torch.float64, device=rows.device)
        shifts = torch.arange(run_length, device=rows.device)[:, None] / counts.max()
        # A uniform number remains uniform after a shift modulo 1.
        quantiles = (starts + shifts).frac_().flatten(0, 1)[: len(rows)]
        return index.select_by_rank(rows, quantiles.mul_(counts[rows, None]).long())

    def _get_device_data(self, device: torch.device) -> tuple[ComplementIndex, Tensor]:
        """Return the index and `counts` on `device`, where the first call creates them."""
        if device not in self._device_data:
            index = get_backend(device).create_complement_index(self._matrix, device)
            self._device_data[device] = index, self.counts.to(device)
        return self._device_data[device]


def sample_integers(limits: Tensor) -> Tensor:
    """Return a uniform integer in [0, limit) for each of the `limits`."""
    return (torch.rand(limits.shape, dtype=torch.float64, device=limits.device) * limits).long()


class BatchSampler:
    """Returns the batch of each step: a sample of pairs, or all pairs grouped by user.

    Args:
        groupable: Whether the loss allows a user's pairs to share their negatives.

    Raises:
        ShiftrecError: If no user has a negative item.
    """

    def __init__(
        self, data: TrainingData, config: TrainingSettings, context: Context, groupable: bool = True
    ) -> None:
        self.data, self.config, self.context = data, config, context
        self.negative_sampler = NegativeSampler(data.matrix)
        degrees = data.user_degrees[data.users]
        # A user who has interacted with every item has no negative.
        rows = np.flatnonzero(degrees < data.n_items)
        if not len(rows):
            raise ShiftrecError(
                f"Every user has interacted with all {data.n_items} items, so there is no negative "
                "item to sample."
            )
        max_weight = {"users": 1, "capped": PAIRS_PER_USER, "edges": data.n_items}[config.sampler]
        weights = (degrees.clip(max=max_weight) / degrees)[rows]
        self.rows = context.create_tensor(rows)
        self.weights = context.create_tensor(weights / weights.sum())
        self.users = context.create_tensor(data.users)
        self.items = context.create_tensor(data.items + data.n_users)
        self.is_grouped = groupable and config.batch_size is None and config.batches == 1
        self.batch_size = min(config.batch_size or len(rows), ceil(len(rows) / config.batches))
        self.steps_per_epoch = ceil(len(rows) / self.batch_size)
        self._epoch, self._epoch_rows = -1, self.rows

    def __call__(self, step: Step) -> Batch:
        if self.is_grouped:
            positives, sample = self._grouped_positives, self.negative_sampler.sample_item_runs
        else:
            positives, sample = self._sample_positives(step), self.negative_sampler.sample_items
        negatives = sample(positives.group_users, self.config.negatives)
        return Batch(positives, negatives + self.data.n_users, step)

    @cached_property
    def _grouped_positives(self) -> Positives:
        users, groups = self.users[self.rows].unique_consecutive(return_inverse=True)
        return self._create_positives(users, groups, self.rows, self.weights.float())

    def _sample_positives(self, step: Step) -> Positives:
        if self._epoch != step.epoch:
            with use_seed(self.context.seed, "pairs", step.epoch):
                self._epoch, self._epoch_rows = step.epoch, self.rows[self._sample_epoch()]
        start = step.index % self.steps_per_epoch * self.batch_size
        # In the order of the data, a user's embedding is still in the cache for the next pair.
        rows = self._epoch_rows[start : start + self.batch_size].sort().values
        groups = torch.arange(len(rows), device=rows.device)
        weights = torch.full_like(rows, 1 / len(rows), dtype=torch.float32)
        return self._create_positives(self.users[rows], groups, rows, weights)

    def _sample_epoch(self) -> Tensor:
        if self.config.sampler == "edges":
            return torch.randperm(len(self.rows), device=self.rows.device)
        return sample_by_weight(self.weights.cumsum(0), len(self.rows))

    def _create_positives(
        self, users: Tensor, groups: Tensor, rows: Tensor, weights: Tensor
    ) -> Positives:
        n_nodes = self.data.n_users + self.data.n_items
        return Positives(users, groups, self.items[rows], rows, weights, n_nodes)
