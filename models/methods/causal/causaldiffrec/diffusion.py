"""CausalDiffRec's conditional diffusion model."""

from typing import Literal

import torch
from torch import Tensor, nn

from ....nn.layers import apply_dropout
from .layers import create_linear_layer

TIME_EMBEDDING_DIM = 10
MIN_NOISE_VARIANCE, MAX_NOISE_VARIANCE = 0.001, 0.009


class Diffusion(nn.Module):
    """A denoiser of latents that is conditioned on causal codes, both of shape (n_rows, dim).

    Timesteps `t` start at 1, and have shape (n_rows,) or (1,).
    """

    alpha_bars: Tensor
    """The fraction of the signal's variance that remains at each timestep."""
    loss_weights: Tensor
    time_embeddings: Tensor

    def __init__(
        self, dim: int, step_count: int, target: Literal["latent", "noise"], drop_rate: float
    ) -> None:
        super().__init__()
        self.step_count, self.target, self.drop_rate = step_count, target, drop_rate
        noise_variances = torch.linspace(
            MIN_NOISE_VARIANCE, MAX_NOISE_VARIANCE, step_count, dtype=torch.float64
        )
        signal_to_noise = (1 - noise_variances) / noise_variances
        frequency_count = TIME_EMBEDDING_DIM // 2
        frequencies = 10000 ** -(torch.arange(frequency_count) / frequency_count)
        angles = (torch.arange(step_count + 1)[:, None] - 1) * frequencies
        buffers = {
            "alpha_bars": torch.cat([torch.ones(1), 1 - noise_variances]),
            "loss_weights": torch.cat([torch.ones(2), -signal_to_noise.diff()]).float(),
            "time_embeddings": torch.cat([angles.cos(), angles.sin()], 1),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.time = create_linear_layer(TIME_EMBEDDING_DIM, TIME_EMBEDDING_DIM)
        self.hidden = create_linear_layer(2 * dim + TIME_EMBEDDING_DIM, dim)
        self.output = create_linear_layer(dim, dim)

    def predict_target(self, noisy: Tensor, t: Tensor, code: Tensor) -> Tensor:
        """Return the network's prediction of the latent or of the noise, depending on `target`."""
        noisy = apply_dropout(noisy, self.drop_rate if self.training else 0.0)
        time = self.time(self.time_embeddings[t]).expand(len(noisy), -1)
        return self.output(self.hidden(torch.cat([noisy, time, code], 1)).tanh())

    def get_scales(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """Return the coefficients of the signal and of the noise, each of shape (len(t), 1)."""
        alpha_bars = self.alpha_bars[t, None]
        return alpha_bars.sqrt().float(), (1 - alpha_bars).sqrt().float()

    def predict_latent(self, noisy: Tensor, t: Tensor, code: Tensor) -> Tensor:
        """Return the estimate of the latent before noise was added."""
        output = self.predict_target(noisy, t, code)
        signal_scale, noise_scale = self.get_scales(t)
        return output if self.target == "latent" else (noisy - noise_scale * output) / signal_scale

    def forward(self, latent: Tensor, code: Tensor, t: Tensor, noise: Tensor) -> Tensor:
        """Add `noise` to `latent` as at timestep `t`, and denoise the result in one step."""
        signal_scale, noise_scale = self.get_scales(t)
        noisy = torch.addcmul(noise_scale * noise, signal_scale, latent)
        return self.predict_latent(noisy, t, code)

    def compute_losses(self, latent: Tensor, denoised: Tensor, t: Tensor) -> Tensor:
        """Return each row's weighted squared error, of shape (n_rows,)."""
        if self.target == "latent":
            weights = self.loss_weights[t]
        else:
            # The noise's squared error is the latent's times the signal-to-noise ratio.
            signal_scale, noise_scale = self.get_scales(t)
            weights = (signal_scale / noise_scale)[:, 0] ** 2
        return weights * (latent - denoised).square().mean(1)

    def run_reverse_process(self, latent: Tensor, code: Tensor) -> Tensor:
        """Return the result of all reverse steps from `latent`, without sampling noise."""
        x = self.alpha_bars[-1].sqrt().item() * latent
        for t in torch.arange(self.step_count, 0, -1, device=latent.device)[:, None]:
            current, previous = self.alpha_bars[t].item(), self.alpha_bars[t - 1].item()
            prediction_weight = (1 - current / previous) * previous**0.5 / (1 - current)
            input_weight = (current / previous) ** 0.5 * (1 - previous) / (1 - current)
            prediction = self.predict_latent(x, t, code)
            x = torch.add(input_weight * x, prediction, alpha=prediction_weight)
        return x
