"""Sampling of true and corrupted triples for KACL's knowledge graph regularizer."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .....common.errors import ShiftrecError
from .....splits.training_data import KnowledgeGraph
from ....backends.runtime import Context
from ....training.batch import Step, sample_by_weight
from ....training.sampling import NegativeSampler


@dataclass(frozen=True, eq=False)
class TripleBatch:
    """Triples that are sorted by relation, each with a corrupted tail."""

    heads: Tensor
    relations: Tensor
    tails: Tensor
    """Of shape (batch_size, 2): the true tail, and an entity that forms no known triple."""
    step: Step | None


class TripleSampler:
    """Samples a head uniformly, and then one of its triples or inverse triples.

    Attributes:
        triples: The graph's heads, relations and tails without inverses, sorted by relation.
    """

    def __init__(self, graph: KnowledgeGraph, batch_size: int, context: Context) -> None:
        if not len(graph.heads):
            raise ShiftrecError(
                "The knowledge graph has 0 triples. Check that `kg` uses the dataset's item ids."
            )
        order = graph.relations.argsort(stable=True)
        heads, relations, tails = graph.heads[order], graph.relations[order], graph.tails[order]
        self.triples = [context.create_tensor(column) for column in (heads, relations, tails)]
        heads, tails = np.r_[heads, tails], np.r_[tails, heads]
        relations = np.r_[relations, relations + graph.n_relations]
        # A query is a distinct (head, relation) pair.
        queries = np.unique(relations * graph.n_entities + heads, return_inverse=True)[1]
        shape = (queries.max() + 1, graph.n_entities)
        known_tails = csr_array((np.ones(len(heads)), (queries, tails)), shape)
        self.negative_sampler = NegativeSampler(known_tails)
        has_negative = np.diff(known_tails.indptr)[queries] < graph.n_entities
        weights = has_negative / np.bincount(heads)[heads]
        self.cumulative_weights = context.create_tensor(np.cumsum(weights))
        self.columns = context.create_tensor(np.stack([heads, relations, tails, queries]))
        self.batch_size = batch_size

    def __call__(self, step: Step | None) -> TripleBatch:
        indices = sample_by_weight(self.cumulative_weights, self.batch_size).sort().values
        heads, relations, tails, queries = self.columns[:, indices]
        corrupted_tails = self.negative_sampler.sample_items(queries, 1)
        return TripleBatch(heads, relations, torch.cat([tails[:, None], corrupted_tails], 1), step)
