import socket

import loky
import pytest

from shiftrec.benchmark import run
from shiftrec.benchmark.executors import dask as dask_executor
from shiftrec.common.errors import ShiftrecError


def test_dask_executor_matches_serial_results_when_worker_is_killed(split, crashing_study):
    distributed = pytest.importorskip("distributed")
    options, marker = crashing_study
    serial = run(split, **options)
    marker.touch()
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as local:
        assert run(split, scheduler=local.scheduler_address, **options).equals(serial)
    assert not marker.exists()


def test_dask_worker_uses_host_cores_despite_nanny_thread_limit(split, tmp_path, read_runs):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as local:
        run(split, models="pop", scheduler=local.scheduler_address, out=tmp_path, report=False)
    assert read_runs(tmp_path)[0]["threads"] == loky.cpu_count()


def test_dask_executor_raises_when_connection_times_out(split, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(ShiftrecError, match="No Dask scheduler answers"):
            run(split, models="pop", scheduler=f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}")
