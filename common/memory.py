"""The memory that this process uses, and the memory that it can still allocate."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import Self

import psutil

CGROUP_ROOT, CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller, for cgroup v2 and v1: the limit file, the usage file and the reclaimable key."""
SAMPLE_INTERVAL_SECONDS = 0.05


class PeakMemoryMonitor:
    """A context manager that samples the resident memory of this process in a thread.

    The operating system's own peak covers the whole life of the process, so it cannot separate
    consecutive trainings.
    """

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._process, self._is_stopped = psutil.Process(), Event()
        self._thread = Thread(target=self._sample_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped.set()
        self._thread.join()

    def _sample_until_stopped(self) -> None:
        is_stopped = False
        while not is_stopped:
            is_stopped = self._is_stopped.wait(SAMPLE_INTERVAL_SECONDS)
            self.peak_bytes = max(self.peak_bytes, self._process.memory_info().rss)


def get_available_memory() -> int:
    """Return the bytes left under the machine's, the cgroups' and the process's limits."""
    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        limits += [*_get_process_headroom(), *_get_cgroup_headroom()]
    return max(min(limits), 0)


def _get_process_headroom() -> Iterator[int]:
    process = psutil.Process()
    usage = process.memory_info()
    for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - used


def _get_cgroup_headroom() -> Iterator[int]:
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents) if controller in CGROUP_FILES else ():
            directory = CGROUP_ROOT / controller / level
            limit_file, usage_file, cache_key = CGROUP_FILES[controller]
            # A level without a limit has no such file, or the value "max".
            with suppress(OSError, ValueError):
                limit, usage = (int((directory / n).read_text()) for n in (limit_file, usage_file))
                statistics = dict(
                    map(str.split, (directory / "memory.stat").read_text().splitlines())
                )
                yield limit - usage + int(statistics.get(cache_key, 0))
