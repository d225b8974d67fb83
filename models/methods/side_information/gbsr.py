"""GBSR: gated social links, with an HSIC bottleneck between gated and ungated embeddings."""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ....splits.training_data import TrainingData
from ...backends.runtime import Context
from ...config import Choice, LearningRate, LogRange, TrainingSettings
from ...nn.contrastive import gather_normalized_rows
from ...nn.layers import PairScorer
from ...nn.losses import sample_relaxed_bernoulli
from ...scorers import ScoreArray
from ...training.batch import Batch
from ..graph.config import AuxiliaryLossSettings
from .lightgcn_s import LightGCNS, SocialModel

RELEASED_BOTTLENECK = {
    "gate": "frozen",
    "hsic_count": "pairs",
    "bottleneck": 40.0,
    "kernel_variance": 2.5,
}


class GBSRSettings(AuxiliaryLossSettings):
    preset: Literal["paper", "released"] = "paper"
    epochs: PositiveInt = 250
    lr: LearningRate = 0.035
    l2: NonNegativeFloat = 2e-4
    network_lr: PositiveFloat = 0.1
    gate: Literal["trained", "frozen", "off"] = "trained"
    gate_temperature: PositiveFloat = 0.2
    gate_bias: NonNegativeFloat = 0.5
    bottleneck: NonNegativeFloat = 3.0
    """The weight of the HSIC loss."""
    kernel_variance: PositiveFloat = 0.25
    hsic_pairs: int = Field(2048, ge=2)
    """The size of HSIC's sample. It is independent of the batch size, as HSIC depends on it."""
    hsic_draws: PositiveInt = 1
    hsic_count: Literal["nodes", "pairs"] = "nodes"
    """The count by which HSIC is centered and scaled. The released code uses the pair count."""

    presets: ClassVar = {"released": {**RELEASED_BOTTLENECK, "l2": 3e-3}}
    paper: ClassVar = {**TrainingSettings.paper, "init": 0.01, "ramp": 0.0}
    paper_presets: ClassVar = {"released": RELEASED_BOTTLENECK}
    search: ClassVar = {
        **TrainingSettings.search,
        "bottleneck": LogRange(0.5, 100),
        "kernel_variance": Choice((0.25, 2.5)),
    }


class Bottleneck(SocialModel):
    """A mixin that adds GBSR's gates and HSIC loss to the `SocialModel` that is listed after it."""

    Config = GBSRSettings
    config: GBSRSettings
    capabilities = frozenset({"embeddings"})

    def __init__(self, data: TrainingData, config: GBSRSettings, context: Context) -> None:
        super().__init__(data, config, context)
        self.gate = PairScorer(config.dim)

    def compute_gates(self, add_noise: bool) -> Tensor | None:
        """Return the social links' gates, of shape (n_links,), or None if `gate="off"`."""
        config = self.config
        if config.gate == "off":
            return None
        with torch.set_grad_enabled(config.gate == "trained" and torch.is_grad_enabled()):
            users = self.table[: self.data.n_users]
            logits = self.gate(users, self.social.receivers, self.social.senders)
        if add_noise:
            gates = sample_relaxed_bernoulli(logits, config.gate_temperature, 1e-6)
        else:
            gates = logits.sigmoid()
        return gates + config.gate_bias

    def encode(self) -> Tensor:
        return self.encode_gated(self.compute_gates(add_noise=False))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | float]:
        gated, config = self.encode_gated(self.compute_gates(add_noise=True)), self.config
        if not config.bottleneck:
            return gated, 0.0
        ungated = gated if config.gate == "off" else self.encode_gated(None)
        node_sets = batch.positives.sample_node_sets(config.hsic_pairs, config.hsic_draws)
        ungated_samples = gather_normalized_rows(ungated, node_sets)
        gated_samples = gather_normalized_rows(gated, node_sets)
        total = gated.new_zeros(())
        for first, second in zip(ungated_samples, gated_samples, strict=True):
            if len(first) > 1:
                count = len(first) if config.hsic_count == "nodes" else config.hsic_pairs
                total = total + compute_hsic(first, second, config.kernel_variance, count)
        weight = config.bottleneck * batch.step.get_warm_up_factor(config.ramp)
        return gated, weight * total / (len(node_sets) / 2)

    @torch.no_grad()
    def get_link_weights(self) -> ScoreArray | None:
        gates = self.compute_gates(add_noise=False)
        return None if gates is None else gates.cpu().numpy()

    def diagnostics(self) -> dict[str, float]:
        gates = self.get_link_weights()
        if gates is None or not len(gates):
            return super().diagnostics()
        return super().diagnostics() | {"mean_gate": float(gates.mean())}


class GBSR(Bottleneck, LightGCNS):
    """LightGCN-S with the gates and the HSIC loss of `Bottleneck`."""

    Config: ClassVar[Any] = GBSRSettings
    config: GBSRSettings


def compute_hsic(first: Tensor, second: Tensor, variance: float, count: int) -> Tensor:
    """Return the Hilbert-Schmidt independence criterion of two samples, with Gaussian kernels.

    Args:
        first, second: Paired unit vectors, of shape (n_samples, dim).
        variance: The variance of the kernels.
        count: The sample size for centering and scaling. n_samples gives the standard estimator.
    """
    left, right = (
        torch.addmm(x.new_tensor(-1 / variance), x, x.T, alpha=1 / variance).exp_()
        for x in (first, second)
    )
    left_sums, right_sums = left.sum(1), right.sum(1)
    trace = left.flatten() @ right.flatten() - 2 * left_sums @ right_sums / count
    return (trace + left_sums.sum() * right_sums.sum() / count**2) / (count - 1) ** 2
