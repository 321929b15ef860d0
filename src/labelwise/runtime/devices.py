"""The device, the precision and the workers that a model runs with."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import nn

from labelwise.config import Precision, TrainerSettings
from labelwise.errors import LabelwiseError
from labelwise.runtime.host import usable_cores

_MOST_WORKERS = 16
_VECTOR_WIDTH = 16  # Floats, with AVX-512
_LEAST_WEIGHTS_FOR_BFLOAT16 = 5_000_000  # DenseNet-121 has 7 million


def count_devices() -> dict[str, int]:
    """How many of each kind there are, best kind first."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return {"cuda": gpus, "mps": int(torch.backends.mps.is_available()), "cpu": 1}


def choose_device(name: str = "auto") -> torch.device:
    """The device for auto, gpu, cpu, mps, cuda or cuda:N. Plain cuda is this rank's."""
    wanted, _, index = name.partition(":")
    counts = count_devices()
    for kind in {"auto": list(counts), "gpu": ["cuda", "mps"]}.get(wanted, [wanted]):
        if index in ("", *map(str, range(counts.get(kind, 0)))) and counts.get(kind):
            number = index or os.environ.get("LOCAL_RANK", "0")
            return torch.device(f"cuda:{number}" if kind == "cuda" else kind)
    present = ", ".join(kind for kind, count in counts.items() if count)
    raise LabelwiseError(f"torch finds no device {name} here. Choose one of auto, {present}.")


def memory_format(device: torch.device, network: nn.Module) -> torch.memory_format:
    """Channels last is quicker, but on MPS it breaks the backward pass of batch norm and convolutions."""
    is_unsafe = device.type == "mps" or (device.type == "cpu" and any(map(_overruns, network.modules())))
    return torch.contiguous_format if is_unsafe else torch.channels_last


def _overruns(layer: nn.Module) -> bool:
    """Whether oneDNN writes past a buffer for its gradient: github.com/uxlfoundation/oneDNN/issues/6035."""
    if not isinstance(layer, nn.Conv2d):
        return False
    return layer.kernel_size == (1, 1) and max(layer.stride) > 1 and layer.weight.shape[1] < _VECTOR_WIDTH


def has_x86_kernels(device: torch.device) -> bool:
    """Whether oneDNN's matrix products run there."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def has_bfloat16(device: torch.device) -> bool:
    """Of a CPU. oneDNN's own check also passes where it emulates it, several times slower than float32."""
    is_allowed = has_x86_kernels(device) and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"  # Unless torch is held to AVX2
    return bool(is_allowed and is_wide and torch.cpu._is_avx512_bf16_supported())


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: Precision  # Never auto
    workers: int
    may_round: bool = False  # Nobody asked for float32
    cpu_bfloat16: bool = False  # And the CPU has instructions for it

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto", workers: int | str = "auto") -> Self:
        chosen, cores = choose_device(device), usable_cores()
        if precision == "auto" and chosen.type == "cuda":
            is_recent = torch.cuda.is_bf16_supported(including_emulation=False)
            precision = "bf16-mixed" if is_recent else "16-mixed"
        if workers == "auto":
            # On a CPU the network needs the cores more than decoding does.
            workers = min(cores - 1 if chosen.type == "cuda" else cores // 4, _MOST_WORKERS)
        torch.set_num_threads(min(torch.get_num_threads(), cores))
        may_round = precision != "32-true"
        bfloat16 = may_round and has_bfloat16(chosen)
        return cls(chosen, "32-true" if precision == "auto" else precision, int(workers), may_round, bfloat16)

    @classmethod
    def of(cls, trainer: TrainerSettings) -> Self:
        return cls.choose(trainer.accelerator, trainer.precision, trainer.workers)

    @classmethod
    def in_precision_of(cls, trainer: TrainerSettings) -> Self:
        """For reading a run, which may have been trained on another machine."""
        return cls.choose(precision=trainer.precision)

    def fine_tuning(self, backbone: nn.Module) -> Self:
        """In bfloat16 on a CPU that has it, if the backbone's time goes into large dense products."""
        is_large = sum(each.numel() for each in backbone.parameters()) >= _LEAST_WEIGHTS_FOR_BFLOAT16
        is_dense = all(each.groups == 1 for each in backbone.modules() if isinstance(each, nn.Conv2d))
        is_open = self.cpu_bfloat16 and self.precision == "32-true"
        return replace(self, precision="bf16-mixed") if is_open and is_large and is_dense else self

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def half_precision_inference(self) -> bool:
        return self.is_cuda and self.precision != "32-true"

    def inference_precision(self) -> AbstractContextManager[object]:
        if self.half_precision_inference:
            return torch.autocast("cuda", torch.float16)
        # Left alone, cuDNN rounds the inputs of a float32 convolution to ten bits.
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if self.is_cuda else nullcontext()

    @property
    def inference_batch_size(self) -> int:
        """A CPU is quickest while the activations stay in its cache."""
        return 8 if self.device.type == "cpu" else 128
