import os
import sys
from importlib.util import find_spec

import pytest
import torch

from shiftrec.common.errors import ShiftrecError
from shiftrec.models import import_dgl, resolve_engine

requires_dgl = pytest.mark.skipif(not find_spec("dgl"), reason="DGL is not installed")


@pytest.fixture
def install_fake_dgl(tmp_path, monkeypatch):
    """Return a function that makes `import dgl` execute the given source code."""

    def install_module(source):
        (tmp_path / "dgl").mkdir()
        (tmp_path / "dgl" / "__init__.py").write_text(source)
        (tmp_path / "dgl" / "graphbolt.py").write_text("raise OSError('no GraphBolt library')")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setitem(sys.modules, "dgl", None)  # This restores the entry after the test.
        del sys.modules["dgl"]

    return install_module


@pytest.fixture
def _mock_one_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_import_dgl_sets_backend_and_stubs_graphbolt_only_during_import(
    install_fake_dgl, monkeypatch
):
    install_fake_dgl("import os; from . import graphbolt; backend = os.environ['DGLBACKEND']")
    monkeypatch.delenv("DGLBACKEND", raising=False)
    assert import_dgl().backend == "pytorch"
    assert "DGLBACKEND" not in os.environ
    assert "dgl.graphbolt" not in sys.modules


def test_resolve_engine_names_working_version_when_dgl_is_broken(install_fake_dgl):
    install_fake_dgl("raise FileNotFoundError('no DGL library')")
    with pytest.raises(ShiftrecError, match=r"dgl==1\.1\.3.*`engine='torch'`"):
        resolve_engine("dgl")
    assert resolve_engine("torch") == "torch"


def test_resolve_engine_suggests_no_dgl_wheel_on_windows(monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(ShiftrecError, match="no Windows wheels, so pass `engine='torch'`"):
        resolve_engine("dgl")


@pytest.mark.usefixtures("_mock_one_gpu")
def test_resolve_engine_selects_torch_for_gpu():
    assert resolve_engine("auto", "cuda") == resolve_engine("auto", "cuda:0") == "torch"


@requires_dgl
@pytest.mark.usefixtures("_mock_one_gpu")
def test_resolve_engine_rejects_dgl_build_without_gpu_support():
    with pytest.raises(ShiftrecError, match="cannot use cuda"):
        resolve_engine("dgl", "cuda")


@requires_dgl
@pytest.mark.usefixtures("_mock_one_gpu")
def test_resolve_engine_accepts_dgl_build_with_gpu_support(monkeypatch):
    import_dgl()
    zeros = torch.zeros
    monkeypatch.setattr(
        torch, "zeros", lambda *shape, **options: zeros(*shape, **options | {"device": "cpu"})
    )
    assert resolve_engine("dgl", "cuda") == "dgl"


@pytest.mark.usefixtures("_mock_one_gpu")
@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("gpu", "Unknown device 'gpu'"),
        ("cuda:first", "Unknown device 'cuda:first'"),
        ("cuda:1", "`device='cuda:1'` does not exist; expected an index below 1"),
    ],
)
def test_resolve_engine_raises_for_invalid_device(device, message):
    with pytest.raises(ShiftrecError, match=message):
        resolve_engine("torch", device)


def test_resolve_engine_raises_for_cuda_without_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ShiftrecError, match=r"finds no GPU.*`device='cpu'`"):
        resolve_engine("torch", "cuda")
