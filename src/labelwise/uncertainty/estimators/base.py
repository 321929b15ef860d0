"""The interface of the estimators, and the paper's own."""

from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from labelwise.errors import LabelwiseError, listed
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.outputs import Outputs

_CELLS_AT_ONCE = 2**22


class Estimator(nn.Module):
    """Called on `Outputs`, it gives a Beta with the same logits. All its state is in the `STATE` buffers."""

    STATE: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **state: Tensor) -> None:
        super().__init__()
        if wrong := set(state) ^ set(self.STATE):
            raise LabelwiseError(f"The saved estimator is damaged: it lacks or adds {listed(sorted(wrong))}.")
        for name in self.STATE:
            self.register_buffer(name, state[name].contiguous())

    @classmethod
    def fit(cls, train: Outputs, targets: Tensor, random: torch.Generator) -> Self:
        """An estimator with any `STATE` overrides this."""
        return cls()

    def forward(self, outputs: Outputs) -> Beta | None:
        logits, inputs = outputs.logits.float(), outputs.last_input
        rows = max(1, _CELLS_AT_ONCE // max(logits.shape[1] * self.working_width, inputs.shape[1]))
        with torch.autocast(logits.device.type, enabled=False):
            if torch.compiler.is_exporting() or len(logits) <= rows:
                return Beta.from_logit(logits, self.log_strength(logits, inputs.float()))
            log_strength = torch.empty_like(logits)
            for start in range(0, len(logits), rows):
                block = slice(start, start + rows)
                log_strength[block] = self.log_strength(logits[block], inputs[block].float())
        return Beta.from_logit(logits, log_strength)

    def log_strength(self, logits: Tensor, inputs: Tensor) -> Tensor:
        """log(a + b), (N, K), from the logits and the last layer's inputs."""
        raise NotImplementedError

    @property
    def working_width(self) -> int:
        """How many numbers `log_strength` holds for each cell, which sets the rows that it takes at once."""
        return 1


class Trained(Estimator):
    """The paper's method: a and b as the head gives them, or None for a head with no Beta."""

    def forward(self, outputs: Outputs) -> Beta | None:
        return outputs.trained_beta
