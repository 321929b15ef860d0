"""Where and how a model runs. None of it changes what the model is."""

import os
from dataclasses import dataclass
from typing import Any, Self

import torch

from labelwise.errors import LabelwiseError, require_choice
from labelwise.runtime.host import usable_cores

PRECISIONS = ("auto", "32-true", "bf16-mixed", "16-mixed")
_MOST_WORKERS = 16


def choose_accelerator(accelerator: str = "auto") -> str:
    require_choice("trainer.accelerator", accelerator, ("auto", "cuda", "gpu", "mps", "cpu"))
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    wanted = {"auto": list(present), "gpu": ["cuda", "mps"]}.get(accelerator, [accelerator])
    for name in wanted:
        if present[name]:
            return name
    raise LabelwiseError(f"trainer.accelerator={accelerator}, but torch finds no such device here.")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str  # In Lightning's words
    workers: int

    @classmethod
    def choose(cls, accelerator: str = "auto", precision: str = "auto", workers: int | str = "auto") -> Self:
        require_choice("trainer.precision", precision, PRECISIONS)
        kind, cores = choose_accelerator(accelerator), usable_cores()
        device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if kind == "cuda" else kind)
        if precision == "auto" and kind == "cuda":
            precision = (
                "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
            )
        if workers == "auto":
            # On a CPU the network needs the cores more than decoding does.
            workers = min(cores - 1 if kind == "cuda" else cores // 4, _MOST_WORKERS)
        if not isinstance(workers, int) or workers < 0:
            raise LabelwiseError(f"trainer.workers={workers} is neither a count nor auto.")
        torch.set_num_threads(min(torch.get_num_threads(), cores))
        return cls(device, "32-true" if precision == "auto" else precision, workers)

    @classmethod
    def of(cls, trainer: dict[str, Any]) -> Self:
        return cls.choose(trainer["accelerator"], trainer["precision"], trainer["workers"])

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def half_precision_inference(self) -> bool:
        return self.is_cuda and self.precision != "32-true"

    @property
    def inference_batch_size(self) -> int:
        """A CPU is quickest while the activations stay in its cache."""
        return 8 if self.device.type == "cpu" else 128
