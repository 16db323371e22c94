"""An array may lie on another GPU than its library's current one. A stand-in for PyTorch has two GPUs."""

import contextlib
import sys
import types

import pytest
from tiepoint import _arrays


@pytest.fixture
def torch(monkeypatch):
    torch = types.ModuleType("torch")
    torch.current = 0

    @contextlib.contextmanager
    def device(index):
        before, torch.current = torch.current, index
        try:
            yield
        finally:
            torch.current = before

    class Tensor:
        device = "cuda:1"

        def detach(self):
            return self

        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream):
            if torch.current != 1:
                raise BufferError("PyTorch exports only the tensors of its current GPU")
            return "capsule", stream

    torch.Tensor, torch.cuda = Tensor, types.SimpleNamespace(device=device)
    torch.asarray = lambda values, device: (values, device, torch.current)
    monkeypatch.setitem(sys.modules, "torch", torch)
    return torch


def test_an_array_is_exported_with_its_own_gpu_current(torch):
    assert _arrays.to_dlpack(torch.Tensor()) == ("capsule", 1)
    assert torch.current == 0


def test_a_result_goes_to_the_gpu_of_the_input(torch):
    assert _arrays.like(torch.Tensor(), [7]) == ([7], "cuda:1", 1)
    assert torch.current == 0
