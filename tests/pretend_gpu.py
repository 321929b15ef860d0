"""A GPU for machines that have none: tensors on the `meta` device that keep their numbers.

A plain meta tensor has no values, so a command stops at its first `.cpu()`, and many of its operators let a
CPU tensor in. These compute on the CPU, and refuse what CUDA or MPS would: an operand that is on the other
device, `.numpy()`, and float64.
"""

import sys
from contextlib import contextmanager

import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU, CPU = torch.device("meta"), torch.device("cpu")

aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class OnGpu(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        if held.dtype == torch.float64:
            raise TypeError("MPS has no float64.")
        return cls._make_wrapper_subclass(cls, held.shape, device=GPU, **layout)

    def __init__(self, held):
        self.held = held

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _computed(operator, args, kwargs or {})

    def tolist(self):
        return self.held.tolist()

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    def __repr__(self):
        return f"OnGpu({self.held})"


def _computed(operator, args, kwargs):
    given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
    there = {id(each.held): each for each in given if isinstance(each, OnGpu)}
    if not there and kwargs.get("device") != GPU:
        return operator(*args, **kwargs)
    if there and operator is not aten.copy_.default:
        _require_one_device(operator, args, given)
    stays = kwargs.get("device") != CPU and not (operator is aten.copy_.default and args[0].is_cpu)
    args, kwargs = tree_map_only(OnGpu, lambda each: each.held, (args, kwargs))
    result = operator(*args, **kwargs | ({"device": CPU} if "device" in kwargs else {}))
    changed = there if operator._schema.is_mutable else {}
    if not stays:
        return result
    return tree_map_only(
        Tensor, lambda each: changed[id(each)] if id(each) in changed else OnGpu(each), result
    )


def _require_one_device(operator, args, given):
    """A single number may come from the CPU, and so may the indices into a tensor on the GPU."""
    indices = map(id, args[1]) if operator.overloadpacket in _INDEXING and not args[0].is_cpu else ()
    excused = set(indices)
    strays = [each for each in given if each.is_cpu and each.ndim and id(each) not in excused]
    if strays or (operator._schema.is_mutable and given[0].is_cpu):
        raise RuntimeError(f"{operator} was given tensors on both the GPU and the CPU.")


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _computed(operator, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These make a meta tensor without an operator, and would drop its numbers."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta":
            return function(*args, **kwargs | {"device": CPU}).to(GPU)
        return function(*args, **kwargs)


class _Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


class _Trainer(Trainer):
    def __init__(self, **arguments):
        if arguments["accelerator"] == "meta":
            arguments |= {"accelerator": _Accelerator(), "strategy": SingleDeviceStrategy(GPU)}
        super().__init__(**arguments)


@contextmanager
def pretending():
    """In this thread, `auto` chooses the pretend GPU."""
    autocast = torch.autocast
    with pytest.MonkeyPatch.context() as patch, _Constructors(), _Operators():
        for module in ("runtime.devices", "training.launch"):
            patch.setattr(f"labelwise.{module}.count_devices", lambda: {"meta": 1, "cpu": 1})
        patch.setattr("pytorch_lightning.Trainer", _Trainer)
        # Torch lists the devices that have these, and meta is not among them.
        patch.setattr(torch, "autocast", lambda kind, **options: autocast("cpu", **options))
        patch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_: None)
        yield
