"""`Kernel`, which compiles a CPU loop with Numba and calls it on tensors."""

from collections.abc import Callable
from threading import Lock
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]
MIN_PARALLEL_SIZE = 20_000

# Sums may be reordered for SIMD, but NaN and infinity must propagate.
NUMBA_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}

# Without OpenMP, Numba uses its own thread pool, which allows only one caller at a time.
_thread_pool_lock = Lock()


class Kernel:
    """A compiled loop over `prange` that accepts CPU tensors, and uses torch's thread count.

    Each output element must be written by one iteration, so that the thread count changes no
    result. Numba shares torch's OpenMP workers, whose busy-waiting would slow a second pool.
    """

    def __init__(self, loop: Callable[..., None]) -> None:
        # Numba's cache is keyed by name, so the parallel version needs a distinct name.
        parallel_loop = FunctionType(loop.__code__, loop.__globals__)
        parallel_loop.__qualname__ = f"{loop.__qualname__}_parallel"
        self.serial = numba.njit(loop, **NUMBA_OPTIONS)
        self.parallel = numba.njit(parallel_loop, parallel=True, **NUMBA_OPTIONS)

    def __call__(self, *arguments: Any) -> None:
        # Views keep their strides. A contiguous copy of an output would lose what the loop writes.
        arrays = [
            value.detach().numpy() if isinstance(value, torch.Tensor) else value
            for value in arguments
        ]
        thread_count = torch.get_num_threads()
        if thread_count == 1 or max(map(np.size, arrays)) < MIN_PARALLEL_SIZE:
            return self.serial(*arrays)
        with _thread_pool_lock:
            previous_count = numba.get_num_threads()
            numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
            if torch.get_num_threads() != thread_count:  # Numba's initialization resets it.
                torch.set_num_threads(thread_count)
            try:
                return self.parallel(*arrays)
            finally:
                numba.set_num_threads(previous_count)
