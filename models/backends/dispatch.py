"""The backend of each device type."""

import torch

from .base import Backend
from .cpu import CpuBackend
from .cuda import CudaBackend

BACKENDS: dict[str, Backend] = {"cpu": CpuBackend(), "cuda": CudaBackend()}


def get_backend(device: torch.device | str) -> Backend:
    """Return the backend that computes on the tensors of `device`."""
    return BACKENDS[torch.device(device).type]
