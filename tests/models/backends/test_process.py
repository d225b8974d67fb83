"""Process state is global, so each test runs its code in a new interpreter."""

import json
import os
import platform
import subprocess
import sys
from textwrap import dedent

import pytest

requires_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="requires glibc")


def run_python(source, **variables):
    """Run `source` without inherited options, and return the JSON that it prints last."""
    # Starting a local Dask cluster, as other tests do, leaves MALLOC_TRIM_THRESHOLD_ set.
    options = ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY", "DGLBACKEND", "MALLOC_TRIM_THRESHOLD_")
    environment = {name: value for name, value in os.environ.items() if name not in options}
    command = [sys.executable, "-c", f"import json, os, sys\n{dedent(source)}"]
    output = subprocess.check_output(command, env=environment | variables, text=True)
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "5"}, "5"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_tune_process_sets_default_spin_count_without_importing_numpy(variables, expected):
    source = """
        from shiftrec.models.backends.process import tune_process
        tune_process()
        print(json.dumps([os.getenv("GOMP_SPINCOUNT"), [*{"numpy", "torch"} & set(sys.modules)]]))
    """
    assert run_python(source, **variables) == [expected, []]


@requires_glibc
@pytest.mark.parametrize("is_tuned", [False, True])
def test_retain_freed_memory_keeps_pages_only_inside_block(is_tuned):
    source = f"""
        import psutil
        from shiftrec.models.backends.process import retain_freed_memory, tune_process

        def measure_megabytes():
            return (psutil.Process().memory_info().rss - initial_bytes) / 1e6

        if {is_tuned}:
            tune_process()
        initial_bytes = psutil.Process().memory_info().rss
        with retain_freed_memory(400_000_000):
            len(b"x" * 100_000_000)
            inside = measure_megabytes()
        after = measure_megabytes()
        len(b"x" * 100_000_000)
        print(json.dumps([inside, after, measure_megabytes()]))
    """
    assert run_python(source) == pytest.approx([100, 0, 0], abs=30)


def test_library_calls_preserve_process_state():
    source = """
        import ctypes, random
        # On import, these dependencies set environment variables, and rich draws from `random`.
        import numpy as np, rich.console, threadpoolctl, torch, torch._dynamo

        def get_state():
            return {
                "environment": dict(os.environ),
                "threads": torch.get_num_threads(),
                "blas": [pool["num_threads"] for pool in pools.info()],
                "torch generator": torch.get_rng_state().tolist(),
                "numpy generator": np.random.get_state()[1].tolist() + [np.random.get_state()[2]],
                "python generator": random.getstate(),
                "stubs": [n for n, m in sys.modules.items() if n[:3] == "dgl" and not m.__spec__],
                "mallopt calls": mallopt_calls.copy(),
            }

        mallopt_calls, pools = [], threadpoolctl.ThreadpoolController()
        ctypes.CDLL.mallopt = lambda self, *arguments: mallopt_calls.append(arguments)
        torch.set_num_threads(2)
        expected = get_state()

        from shiftrec.models import Recommender
        from shiftrec.splits import simulate

        recommender = Recommender("sgl", settings={"epochs": 2}, threads=1)
        recommender.fit(simulate(n_users=100, n_items=80)).recommend(k=3)
        print(json.dumps({k: str(v)[:2000] for k, v in get_state().items() if v != expected[k]}))
    """
    assert run_python(source) == {}
