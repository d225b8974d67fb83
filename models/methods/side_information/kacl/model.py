"""KACL's settings, model and training stages."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from .....common.citations import Citation
from .....splits.training_data import TrainingData
from ....backends.runtime import Context, use_seed
from ....base import Stage
from ....config import (
    Choice,
    DropRate,
    InitStd,
    LearningRate,
    LogRange,
    TrainingSettings,
    UnitInterval,
)
from ....embedding import EmbeddingModel
from ....nn.graph import Graph
from ....nn.layers import create_xavier_parameter, gather_rows, normalize_rows
from ....nn.losses import sample_relaxed_bernoulli
from ....training.batch import Batch, Step
from ...graph.config import SMOOTHING_UNVALIDATED_FRACTION
from ...graph.contrastive import sample_contrastive_nodes
from .layers import (
    AttentionEncoder,
    InteractionGenerator,
    KnowledgeGenerator,
    View,
    apply_relation_matrices,
    expand_to_edges,
)
from .sampling import TripleBatch, TripleSampler


# These are not `GraphSettings`, whose smoothed initialization and low Adam decay rates make the
# embeddings of low-degree items depend on their users instead of on the knowledge graph.
class KACLSettings(TrainingSettings):
    epochs: PositiveInt = 200
    negatives: PositiveInt = 8
    lr: LearningRate = 0.01
    checks: PositiveInt = 8
    patience: UnitInterval = 1.0
    dim: PositiveInt = Field(64, ge=4)
    init: InitStd = 0.1
    l2: NonNegativeFloat = 0.03
    # The next six fields have the same meaning as in `ContrastiveSettings`.
    ramp: UnitInterval = 0.3
    contrast: NonNegativeFloat = 0.1
    temperature: PositiveFloat = 0.7
    contrast_pairs: PositiveInt = 1024
    contrast_draws: Literal[1] = 1
    disjoint: bool = False
    knowledge: NonNegativeFloat = 1.0
    """The weight of the knowledge graph regularizer."""
    triples: PositiveInt = 4096
    """The regularizer's batch size."""
    drop_rate: DropRate = 0.2
    input_dropout: DropRate = 0.1
    interaction_temperature: PositiveFloat = 1.5
    knowledge_temperature: PositiveFloat = 0.7

    paper: ClassVar = {
        **TrainingSettings.paper,
        "batch_size": 8192,
        "sampler": "edges",
        "lr": 1e-4,
        "init": "xavier",
        "l2": 1e-5,
        "ramp": 0.0,
        "contrast_pairs": 8192,
        "triples": 8192,
    }
    search: ClassVar = {"contrast": LogRange(0.01, 1), "drop_rate": Choice((0.1, 0.2, 0.4))}

    @property
    def unvalidated_fraction(self) -> float:
        return max(self.ramp, SMOOTHING_UNVALIDATED_FRACTION if self.smoothing else 0.0)


class KACL(EmbeddingModel):
    """The concatenated outputs of three graph attention encoders.

    Attributes:
        rec: The encoder of the unmodified interaction graph.
        v1: The encoder of the interaction graph's learned view.
        v2: The encoder of the knowledge graph's learned view. `user_table` replaces it for users.
        heads: The projection heads of `v1` and `v2` for the contrastive loss.
    """

    Config = KACLSettings
    config: KACLSettings
    needs = frozenset({"knowledge"})
    citations = (
        Citation(
            "wang2023kacl",
            "Wang, Hao and Xu, Yao and Yang, Cheng and Shi, Chuan and Li, Xin and Guo, Ning and "
            "Liu, Zhiyuan",
            "Knowledge-Adaptive Contrastive Learning for Recommendation",
            "WSDM",
            2023,
        ),
    )

    def __init__(self, data: TrainingData, config: KACLSettings, context: Context) -> None:
        super().__init__(data, config, context)
        assert data.knowledge is not None
        n_entities, n_relations = data.knowledge.n_entities, data.knowledge.n_relations
        self.triple_sampler = TripleSampler(data.knowledge, config.triples, context)
        heads, relations, tails = self.triple_sampler.triples
        self.pairs = users, items = self.graph.senders.chunk(2)
        engine, dropout = context.engine, config.input_dropout
        self.interaction_graph = Graph.create_with_self_loops(
            users, items, sum(self.node_counts), engine
        )
        self.knowledge_graph = Graph.create_with_self_loops(heads, tails, n_entities, engine)
        loop_types = relations.new_full((n_entities,), 2 * n_relations)
        self.edge_types = torch.cat([relations, relations + n_relations, loop_types])

        self.rec = AttentionEncoder(self.table, dropout)
        self.v1 = AttentionEncoder(self.create_embedding_table(*self.node_counts), dropout)
        entity_table = self.create_embedding_table(n_entities)
        self.v2 = AttentionEncoder(entity_table, dropout, edge_type_count=2 * n_relations + 1)
        self.interaction_generator = InteractionGenerator(config.dim)
        self.knowledge_generator = KnowledgeGenerator(config.dim, n_relations)
        width, dim = self.rec.output_dim, config.dim
        self.width = 3 * width
        self.user_table = self.create_embedding_table(data.n_users, dim=width)
        self.relation_matrices = create_xavier_parameter(2 * n_relations, width, width)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, dim), nn.ELU(), nn.Linear(dim, dim)) for _ in range(2)
        )

    def stages(self) -> Sequence[Stage]:
        """Return the ranking stage, and two auxiliary stages that do not update the generators."""
        stages = list(super().stages())
        generators = nn.ModuleList([self.interaction_generator, self.knowledge_generator])
        excluded, span = set(generators.parameters()), stages[-1].span
        parameters = [parameter for parameter in stages[-1].parameters if parameter not in excluded]
        if self.config.contrast:
            stages.append(Stage(parameters, self.sampler, self.compute_contrastive_loss, span))
        if self.config.knowledge:
            stages.append(Stage(parameters, self.triple_sampler, self.compute_knowledge_loss, span))
        return stages

    def generate_interaction_view(self, step: Step | None) -> View:
        """Return the gated interaction graph for a training `step`, or for inference."""
        logits = self.interaction_generator(self.v1.table, *self.pairs)
        temperature = self.config.interaction_temperature
        return self._create_view(self.interaction_graph, None, logits, temperature, step)

    def generate_knowledge_view(self, step: Step | None) -> View:
        """Return the gated knowledge graph for a training `step`, or for inference."""
        logits = self.knowledge_generator(self.v2.table, *self.triple_sampler.triples)
        temperature = self.config.knowledge_temperature
        return self._create_view(self.knowledge_graph, self.edge_types, logits, temperature, step)

    def encode(self, step: Step | None = None) -> Tensor:
        items = self.v2(self.generate_knowledge_view(step))[: self.data.n_items]
        unmodified = self.rec(View(self.interaction_graph))
        gated = self.v1(self.generate_interaction_view(step))
        return torch.cat([unmodified, gated, torch.cat([self.user_table, items])], 1)

    def forward(self, batch: Batch) -> tuple[Tensor, float]:
        return self.encode(batch.step), 0.0

    def compute_penalty(self, embeddings: Tensor, batch: Batch) -> Tensor:
        return self.config.l2 / 2 * batch.compute_squared_norms(embeddings)

    def project_items(self, items: Tensor, step: Step | None) -> tuple[Tensor, Tensor]:
        """Return the items' unit vectors in the interaction view and in the knowledge view."""
        with torch.no_grad():
            views = self.generate_interaction_view(step), self.generate_knowledge_view(step)
        first = self.v1(views[0]).index_select(0, items + self.data.n_users)
        second = self.v2(views[1]).index_select(0, items)
        return normalize_rows(self.heads[0](first)), normalize_rows(self.heads[1](second))

    def compute_contrastive_loss(self, batch: Batch) -> Tensor:
        """Return the weighted InfoNCE loss between the two views of a sample of items."""
        config = self.config
        _, nodes = sample_contrastive_nodes(batch, config.contrast_pairs, 1, config.disjoint)
        first_view, second_view = self.project_items(nodes - self.data.n_users, batch.step)
        logits = first_view @ second_view.T / config.temperature
        log_partition = torch.logaddexp(logits.logsumexp(1), logits.logsumexp(0))
        weight = config.contrast * batch.step.get_warm_up_factor(config.ramp)
        return weight * (log_partition - logits.diagonal()).mean()

    def compute_triple_energies(self, batch: TripleBatch) -> Tensor:
        """Return the energies of the true and the corrupted triples, of shape (batch_size, 2)."""
        with torch.no_grad():
            view = self.generate_knowledge_view(batch.step)
        entities = self.v2(view)
        heads = entities.index_select(0, batch.heads)
        heads = apply_relation_matrices(heads, batch.relations, self.relation_matrices)
        return (heads[:, None] * gather_rows(entities, batch.tails)).sum(2)

    def compute_knowledge_loss(self, batch: TripleBatch) -> Tensor:
        """Return the weighted pairwise loss that gives true triples the lower energy."""
        true_energies, corrupted_energies = self.compute_triple_energies(batch).T
        return self.config.knowledge * softplus(true_energies - corrupted_energies).mean()

    @torch.no_grad()
    def diagnostics(self) -> dict[str, float]:
        views = {
            "interaction": self.generate_interaction_view(None),
            "knowledge": self.generate_knowledge_view(None),
        }
        return super().diagnostics() | {
            f"mean_{name}_gate": view.gates[: -view.graph.n_nodes].mean().item()
            for name, view in views.items()
            if view.gates is not None
        }

    def _create_view(
        self,
        graph: Graph,
        edge_types: Tensor | None,
        logits: Tensor,
        temperature: float,
        step: Step | None,
    ) -> View:
        """Gate the edges. In training, add noise and edge dropout that are fixed for an epoch."""
        if step is None:
            gates = torch.sigmoid(logits / temperature)
            return View(graph, edge_types, expand_to_edges(gates, graph.n_nodes, 1))
        with use_seed(self.context.seed, "view", step.epoch, int(edge_types is None)):
            gates = sample_relaxed_bernoulli(logits, temperature, 1e-4)
            is_dropped = torch.rand_like(logits) < self.config.drop_rate
        edge_gates = expand_to_edges(gates, graph.n_nodes, 1)
        return View(graph, edge_types, edge_gates, expand_to_edges(is_dropped, graph.n_nodes, 0))
