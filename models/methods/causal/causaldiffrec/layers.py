"""CausalDiffRec's variational graph encoder and environment inference."""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, softplus

from ....nn.layers import gather_rows
from ....nn.propagation import Propagation

MAX_LOG_STD = 4.0


def create_linear_layer(input_dim: int, output_dim: int) -> nn.Linear:
    """Return a linear layer with Xavier-normal weights and a zero bias."""
    layer = nn.Linear(input_dim, output_dim)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def compute_gaussian_kl(mean: Tensor, log_std: Tensor) -> Tensor:
    """Return the elementwise KL divergence from the standard normal distribution."""
    return (mean.square() + (2 * log_std).exp() - 1) / 2 - log_std


def compute_reconstruction_loss(edge_logits: Tensor, non_edge_logits: Tensor) -> Tensor:
    """Return the binary cross-entropy, with equal total weight for edges and non-edges."""
    return (softplus(-edge_logits).mean() + softplus(non_edge_logits).mean()) / 2


class BoundedLogStd(nn.Module):
    """A linear layer that predicts a log standard deviation, bounded by tanh.

    The encoder's sample is the input of environment inference, so without a bound two nested
    exponentials can overflow.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.unbounded = create_linear_layer(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        return MAX_LOG_STD * torch.tanh(self.unbounded(x) / MAX_LOG_STD)


class GraphEncoder(nn.Module):
    """Two graph convolutions. There is no activation, so both propagations are applied first."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.hidden, self.mean = create_linear_layer(dim, dim), create_linear_layer(dim, dim)
        self.log_spread = BoundedLogStd(dim)

    def forward(
        self, propagation: Propagation, table: Tensor, nodes: Tensor | None = None
    ) -> Tensor:
        """Return P (P X W + b), the input of `mean` and `log_spread`, for `nodes` or all nodes."""
        propagated = propagation(propagation(table))
        row_sums = propagation(table.new_ones(len(table), 1))
        if nodes is not None:
            propagated, row_sums = gather_rows(propagated, nodes), row_sums[nodes]
        return torch.addmm(row_sums * self.hidden.bias, propagated, self.hidden.weight.T)


class EnvironmentInference(nn.Module):
    """A variational autoencoder with a learned prior, which maps a latent to a causal code."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mean, self.log_spread = create_linear_layer(dim, dim), BoundedLogStd(dim)
        self.decode = create_linear_layer(dim, dim)
        self.prior_mean = nn.Parameter(torch.zeros(dim))
        self.prior_log_spread = nn.Parameter(torch.zeros(dim))

    def forward(self, latent: Tensor) -> Tensor:
        """Return the causal code of the environment's posterior mean."""
        return self.decode(relu(self.mean(relu(latent))))

    def sample_code(self, latent: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return a sampled causal code in the shape of `latent`, and each row's loss."""
        mean, log_std = self.mean(relu(latent)), self.log_spread(relu(latent))
        code = self.decode(relu(mean + log_std.exp() * noise))
        standardized_mean = (mean - self.prior_mean) / self.prior_log_spread.exp()
        divergence = compute_gaussian_kl(standardized_mean, log_std - self.prior_log_spread)
        return code, ((code - latent.detach()).square() + divergence).mean(1)
