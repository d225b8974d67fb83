"""CausalDiffRec's settings, model and losses."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from .....common import citations as papers
from .....splits.training_data import TrainingData
from ....backends.runtime import Context
from ....config import Choice, DropRate, InitStd, LearningRate, LogRange, TrainingSettings
from ....embedding import EmbeddingModel
from ....nn.graph import Graph
from ....nn.propagation import Propagation
from ....training.batch import Batch
from .diffusion import Diffusion
from .generator import EnvironmentGenerator
from .layers import (
    EnvironmentInference,
    GraphEncoder,
    compute_gaussian_kl,
    compute_reconstruction_loss,
)

BLOCK_SIZE = 2048
"""The number of nodes per reverse process, so that their rows stay in the CPU cache."""


class CausalDiffRecSettings(TrainingSettings):
    epochs: PositiveInt = 450
    layers: NonNegativeInt = 3
    lr: LearningRate = 0.05
    network_lr: PositiveFloat = 0.04
    init: InitStd = 0.3
    l2: NonNegativeFloat = 0.015
    checks: PositiveInt = 8
    generator: bool = True
    variational: bool = True
    inference: bool = True
    diffusion: bool = True
    environments: int = Field(3, ge=2)
    edits: NonNegativeInt = 5
    """The number of edges per user that an environment adds or removes."""
    policy_rank: PositiveInt = 8
    unseen_candidates: PositiveInt = 32
    diffusion_steps: PositiveInt = 100
    target: Literal["latent", "noise"] = "latent"
    """The denoiser's prediction target."""
    drop_rate: DropRate = 0.0
    sample_size: PositiveInt = 256
    """The number of nodes, of edges and of non-edges that estimate each environment's loss."""
    variance_weight: NonNegativeFloat = 1.0
    latent_weight: NonNegativeFloat = 0.1
    inference_weight: NonNegativeFloat = 0.01

    paper: ClassVar = {**TrainingSettings.paper, "drop_rate": 0.5, "sample_size": 1024}
    search: ClassVar = {
        "l2": LogRange(1e-3, 0.1),
        "latent_weight": LogRange(0.003, 0.3),
        "drop_rate": Choice((0.0, 0.1, 0.5)),
    }


@dataclass(frozen=True, eq=False)
class NodeSample:
    """The nodes and the noise that all environments share, so that only their edits differ."""

    nodes: Tensor
    """Four blocks of equal size: uniform nodes, users, their positives and their negatives."""
    timesteps: Tensor
    noise: Tensor
    """Of shape (3, len(nodes), dim): for the encoder, environment inference and diffusion."""


class CausalDiffRec(EmbeddingModel):
    """A variational graph encoder and a conditional diffusion model, followed by LightGCN."""

    Config = CausalDiffRecSettings
    config: CausalDiffRecSettings
    citations = (papers.CAUSALDIFFREC,)

    def __init__(self, data: TrainingData, config: CausalDiffRecSettings, context: Context) -> None:
        super().__init__(data, config, context)
        self.encoder, self.inference = GraphEncoder(config.dim), EnvironmentInference(config.dim)
        self.diffusion = Diffusion(
            config.dim, config.diffusion_steps, config.target, config.drop_rate
        )
        self.generator = EnvironmentGenerator(
            data, config.environments, config.policy_rank, config.unseen_candidates, context
        )

    @cached_property
    def encoder_propagation(self) -> Propagation:
        """Normalized propagation over the training graph with self-loops."""
        users, items = self.graph.senders.chunk(2)
        return Propagation.from_graphs(
            Graph.create_with_self_loops(users, items, len(self.table), self.context.engine)
        )

    def infer_latents(self) -> tuple[Tensor, Tensor]:
        """Return the latent means and the causal codes, each of shape (n_nodes, dim)."""
        latent = self.encoder.mean(self.encoder(self.encoder_propagation, self.table))
        return latent, self.inference(latent) if self.config.inference else torch.zeros_like(latent)

    def encode(self) -> Tensor:
        latent, code = self.infer_latents()
        if self.config.diffusion:
            blocks = latent.split(BLOCK_SIZE), code.split(BLOCK_SIZE)
            latent = torch.cat(list(map(self.diffusion.run_reverse_process, *blocks)))
        return self.plain.compute_layer_mean(latent, self.config.layers)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        latent, code = self.infer_latents()
        if self.config.diffusion:
            timesteps = self._sample_timesteps(len(latent))
            latent = self.diffusion(latent, code, timesteps, torch.randn_like(latent))
        embeddings = self.plain.compute_layer_mean(latent, self.config.layers)
        return embeddings, self.compute_invariance_loss(batch)

    def compute_penalty(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """Penalize the output, because the learned layers could rescale a penalized `table`."""
        return self.config.l2 / 2 * batch.compute_squared_norms(embeddings)

    def compute_invariance_loss(self, batch: Batch) -> Tensor:
        """Return the mean plus the variance of the environments' losses, plus the policy loss.

        The generator maximizes the variance, and the other modules minimize it.
        """
        sample, propagation = self.sample_nodes(batch), self.encoder_propagation
        if not self.config.generator:
            return self.compute_environment_loss(propagation, sample)
        environments = self.generator(self.config.edits)
        graphs = [
            self.generator.apply_edits(propagation, environment.edits)
            for environment in environments
        ]
        losses = torch.stack([self.compute_environment_loss(graph, sample) for graph in graphs])
        policy_loss = self.generator.compute_policy_loss(environments, losses.var())
        return losses.mean() + self.config.variance_weight * losses.var() + policy_loss

    def compute_environment_loss(self, propagation: Propagation, sample: NodeSample) -> Tensor:
        """Return the weighted autoencoder, inference and diffusion losses in one environment."""
        config, uniform = self.config, slice(len(sample.nodes) // 4)
        hidden = self.encoder(propagation, self.table, sample.nodes)
        latent, loss = self.encoder.mean(hidden), hidden.new_zeros(())
        if config.variational:
            log_std = self.encoder.log_spread(hidden)
            divergence = compute_gaussian_kl(latent[uniform], log_std[uniform]).sum(1).mean()
            loss = loss + config.latent_weight * divergence / len(self.table)
            latent = latent + log_std.exp() * sample.noise[0]
        code, denoised = torch.zeros_like(latent), latent
        if config.inference:
            code, node_losses = self.inference.sample_code(latent, sample.noise[1])
            loss = loss + config.inference_weight * node_losses[uniform].mean()
        if config.diffusion:
            denoised = self.diffusion(latent, code, sample.timesteps, sample.noise[2])
            node_losses = self.diffusion.compute_losses(latent, denoised, sample.timesteps)
            loss = loss + config.latent_weight * node_losses[uniform].mean()
        if config.variational:
            _, users, positives, negatives = denoised.chunk(4)
            logits = (users * positives).sum(1), (users * negatives).sum(1)
            loss = loss + config.latent_weight * compute_reconstruction_loss(*logits)
        return loss

    def sample_nodes(self, batch: Batch) -> NodeSample:
        users, positives = batch.positives.sample_pairs(self.config.sample_size)
        negatives = self.sampler.negative_sampler.sample_items(users, 1)[:, 0] + self.data.n_users
        nodes = torch.cat([torch.randint_like(users, len(self.table)), users, positives, negatives])
        noise = self.table.new_empty(3, len(nodes), self.config.dim).normal_()
        return NodeSample(nodes, self._sample_timesteps(len(nodes)), noise)

    def _sample_timesteps(self, count: int) -> Tensor:
        return 1 + torch.randint(self.config.diffusion_steps, (count,), device=self.table.device)
