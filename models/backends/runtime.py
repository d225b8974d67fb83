"""The engine, device, thread count and random seed of a model."""

import os
import sys
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from threading import RLock
from types import ModuleType
from typing import Any, Literal
from zlib import crc32

import numpy as np
import torch
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from ...common.errors import ShiftrecError, UnknownNameError
from .dispatch import BACKENDS

Engine = Literal["dgl", "torch"]

_generator_lock = RLock()


@dataclass(frozen=True)
class Context:
    """The seed of a model, its library for graph operations, and its torch device."""

    seed: int = 0
    engine: Engine = "torch"
    device: str = "cpu"

    def __post_init__(self) -> None:
        # CUDA's generators exist only after its initialization, and `use_seed` must seed them.
        if torch.device(self.device).type == "cuda":
            torch.cuda.init()

    def create_tensor(self, values: ArrayLike, dtype: torch.dtype | None = None) -> torch.Tensor:
        """Return a copy of `values` on the device."""
        return torch.tensor(np.asarray(values), dtype=dtype, device=self.device)


def import_dgl() -> ModuleType:
    """Import and return `dgl` with its torch backend.

    Raises:
        ShiftrecError: If DGL is not installed or fails to load.
    """
    if module := sys.modules.get("dgl"):
        return import_module(module.__name__)  # This waits for an import in another thread.
    try:
        with (
            # If no backend is named, DGL prints a notice and writes to the home directory.
            _set_temporary_default(os.environ, "DGLBACKEND", "pytorch"),
            # DGL 2 imports GraphBolt, which loads only with old torch builds and is unused here.
            _set_temporary_default(sys.modules, "dgl.graphbolt", ModuleType("dgl.graphbolt")),
        ):
            return import_module("dgl")
    except (ImportError, OSError, RuntimeError) as error:
        hint = "Install dgl==1.1.3 on Python 3.11 or dgl==2.1.0 on Python 3.12, or pass"
        if sys.platform == "win32":
            hint = "The tested versions have no Windows wheels, so pass"
        raise ShiftrecError(f"Cannot import DGL ({error}). {hint} `engine='torch'`.") from error


@contextmanager
def _set_temporary_default(
    mapping: MutableMapping[str, Any], key: str, value: Any
) -> Iterator[None]:
    was_present = key in mapping
    mapping.setdefault(key, value)
    try:
        yield
    finally:
        if not was_present:
            del mapping[key]


def _check_dgl_device(device: str) -> None:
    dgl = import_dgl()
    try:
        nodes = torch.zeros(1, dtype=torch.int32, device=device)
        dgl.ops.copy_u_sum(dgl.graph((nodes, nodes)), nodes.float())
    except Exception as error:  # DGLError derives from Exception directly.
        raise ShiftrecError(
            f"This build of DGL cannot use {device}. The wheels on PyPI have no CUDA support. "
            "Install a CUDA build of DGL, or pass `engine='torch'` or `device='cpu'`."
        ) from error


def _check_device(device: str) -> None:
    device_type, separator, index = device.partition(":")
    if device_type not in BACKENDS or (separator and not index.isdecimal()):
        raise UnknownNameError("device", device, BACKENDS)
    if device_type == "cuda" and not torch.cuda.is_available():
        raise ShiftrecError(
            f"`device={device!r}` requires a GPU, but torch finds no GPU. Install a CUDA build of "
            "torch, or pass `device='cpu'`."
        )
    if device_type == "cuda" and index and int(index) >= (count := torch.cuda.device_count()):
        raise ShiftrecError(f"`device={device!r}` does not exist; expected an index below {count}.")


def resolve_engine(engine: str = "auto", device: str = "cpu") -> Engine:
    """Return the engine to use: "auto" is DGL on a CPU if DGL is installed, and otherwise torch.

    Raises:
        ShiftrecError: If `engine` or `device` is unknown or unavailable.
    """
    if engine not in ("auto", "dgl", "torch"):
        raise UnknownNameError("engine", engine, ["auto", "dgl", "torch"])
    _check_device(device)
    is_gpu = device.startswith("cuda")
    if is_gpu and engine == "dgl":
        _check_dgl_device(device)
    has_dgl = "dgl" in sys.modules or find_spec("dgl") is not None
    if engine == "torch" or (engine == "auto" and (is_gpu or not has_dgl)):
        return "torch"
    import_dgl()
    return "dgl"


@contextmanager
def limit_threads(threads: int) -> Iterator[None]:
    """Limit torch, DGL, BLAS and the Numba kernels to `threads` threads in the block."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def use_seed(*key: int | str) -> Iterator[None]:
    """Seed torch's global generators from `key` in the block, and restore them afterwards.

    Each training step has its own key, so a resumed training needs no stored generator state.
    """
    words = [crc32(word.encode()) if isinstance(word, str) else word for word in key]
    seed = int(np.random.SeedSequence(words).generate_state(1)[0])
    generators = [torch.default_generator, *torch.cuda.default_generators]
    with _generator_lock:
        states = [generator.get_state() for generator in generators]
        for generator in generators:
            generator.manual_seed(seed)
        try:
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)
