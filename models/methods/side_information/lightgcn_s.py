"""LightGCN-S: LightGCN on the union of the interaction graph and the social graph."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from torch import Tensor

from ....common.citations import Citation
from ...config import TrainingSettings
from ...embedding import EmbeddingModel
from ...nn.graph import Graph
from ...nn.propagation import Propagation
from ..graph.lightgcn import LightGCN, LightGCNSettings


class SocialModel(EmbeddingModel):
    """An encoder with weighted social links, as GBSR requires. Subclasses define `encode_gated`."""

    needs = frozenset({"social"})

    @cached_property
    def social(self) -> Graph:
        """The social graph, with its edges in the order of `data.social`."""
        assert self.data.social is not None
        receivers, senders = self.context.create_tensor(self.data.social)
        return Graph(senders, receivers, sum(self.node_counts), self.context.engine)

    def encode_gated(self, gates: Tensor | None) -> Tensor:
        """Return embeddings of shape (n_nodes, width).

        Args:
            gates: The factor of each social link's message, of shape (n_links,). None means 1.
        """
        raise NotImplementedError(f"{type(self).__name__} must define encode_gated().")


class LightGCNSSettings(LightGCNSettings):
    paper: ClassVar = {**TrainingSettings.paper, "sampler": "edges", "init": 0.01}


class LightGCNS(SocialModel, LightGCN):
    """LightGCN whose propagation includes the social links."""

    Config = LightGCNSSettings
    citations = (
        Citation(
            "yang2024gbsr",
            "Yang, Yonghui and Wu, Le and Wang, Zihan and He, Zhuangzhuang and Hong, Richang and "
            "Wang, Meng",
            "Graph Bottlenecked Social Recommendation",
            "KDD",
            2024,
        ),
    )

    @cached_property
    def plain(self) -> Propagation:
        return Propagation.from_graphs(self.graph, self.social)

    def encode_gated(self, gates: Tensor | None) -> Tensor:
        gated = replace(self.get_propagation(), terms=[(self.graph, None), (self.social, gates)])
        return gated.compute_layer_mean(self.table, self.config.layers)
