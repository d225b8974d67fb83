import subprocess
import sys

import pytest

from shiftrec.common import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These limits are read on Linux")


@pytest.mark.parametrize(("controller", "unlimited"), [("", "max"), ("memory", 2**63)])
def test_available_memory_follows_limit_of_ancestor_cgroup(
    tmp_path, monkeypatch, controller, unlimited
):
    limit_file, usage_file, cache_key = memory.CGROUP_FILES[controller]
    for group, limit in {"job": 1000, "job/step": unlimited}.items():
        directory = tmp_path / controller / group
        directory.mkdir(parents=True)
        (directory / limit_file).write_text(f"{limit}\n")
        (directory / usage_file).write_text("700\n")
        (directory / "memory.stat").write_text(f"anon 500\n{cache_key} 200\n")
    (tmp_path / "membership").write_text(f"3:cpu:/other\n0:{controller}:/job/step\n")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert memory.get_available_memory() == 500


@pytest.mark.parametrize("resource", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_available_memory_follows_process_limit(resource):
    program = (
        "import resource; from shiftrec.common.memory import get_available_memory\n"
        f"resource.setrlimit(resource.{resource}, (2**29, 2**29)); print(get_available_memory())"
    )
    assert 2**28 < int(subprocess.check_output([sys.executable, "-c", program])) < 2**29


def test_peak_memory_monitor_covers_only_its_block():
    with memory.PeakMemoryMonitor() as first:
        block = b"x" * 2**28
    del block
    with memory.PeakMemoryMonitor() as second:
        pass
    assert first.peak_bytes - second.peak_bytes > 2**27
