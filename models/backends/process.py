"""Memory allocation and OpenMP options. This module imports neither torch nor NumPy.

A training step allocates and frees many arrays of the embedding table's size. By default, glibc
returns them to the operating system, so every step takes a page fault for each of their pages.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
"""The parameter numbers of glibc's `mallopt`."""
TRIM_THRESHOLD_BYTES, MMAP_THRESHOLD_BYTES, DEFAULT_MMAP_MAX = 2**28, 2**25, 2**16
HEAP_BLOCK_BYTES = 2**24

_is_tuned = False


def tune_process() -> None:
    """Set the process-wide OpenMP and allocator options that make training fastest.

    Only the owner of a process should call this, before it imports torch. The command line
    interface and the worker processes do. The options cannot be reset.
    """
    global _is_tuned
    # By default, GNU OpenMP's threads spin for milliseconds at each barrier, so on busy cores they
    # keep each other from running. The library reads this variable once, when torch is imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    if libc := _load_glibc():
        libc.mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)
        _is_tuned = True


@contextmanager
def retain_freed_memory(byte_count: int) -> Iterator[None]:
    """Make glibc reuse the memory that is freed in the block, and release that memory afterwards.

    Args:
        byte_count: An upper estimate of the block's temporary memory. After `tune_process`, all
            freed memory is retained. Otherwise this much is, and no allocator option is set.
    """
    if (libc := _load_glibc()) is None:
        yield
        return
    try:
        with _disable_trimming(libc) if _is_tuned else _reserve_heap(libc, byte_count):
            yield
    finally:
        libc.malloc_trim(0)


@contextmanager
def _disable_trimming(libc: ctypes.CDLL) -> Iterator[None]:
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    libc.mallopt(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        libc.mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)
        libc.mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX)


@contextmanager
def _reserve_heap(libc: ctypes.CDLL, byte_count: int) -> Iterator[None]:
    """Keep a free region of `byte_count` bytes in the heap, below one allocated block.

    glibc serves requests of any size from free heap memory before it maps new memory, and it trims
    only the top of the heap. The region takes physical memory only where it is written.
    """
    # glibc maps blocks of this size separately, until one of them has been freed.
    libc.free(libc.malloc(HEAP_BLOCK_BYTES))
    blocks = [libc.malloc(HEAP_BLOCK_BYTES) for _ in range(byte_count // HEAP_BLOCK_BYTES)]
    top_block = max(filter(None, blocks), default=None)
    for block in blocks:
        if block != top_block:
            libc.free(block)
    try:
        yield
    finally:
        libc.free(top_block)


@cache
def _load_glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    libc.free.argtypes, libc.free.restype = [ctypes.c_void_p], None
    return libc
