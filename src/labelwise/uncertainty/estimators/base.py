"""The interface of the estimators, and the paper's own."""

from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from labelwise.errors import LabelwiseError, listed
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.outputs import Outputs

_CELLS_AT_ONCE = 2**22


class Estimator(nn.Module):
    """Called on `Outputs`, it gives a Beta with the same logits, and a strength a + b of its own choice.

    An estimator of your own overrides `log_strength`, and `fit` if it keeps anything.

    Args:
        **state: A tensor or number for each name in `STATE`. They are all that is saved with the model.

    Examples:
        >>> class Counted(Estimator):
        ...     STATE = ("images",)
        ...     @classmethod
        ...     def fit(cls, train, targets, random):
        ...         return cls(images=(targets >= 0).sum(0))
        ...     def log_strength(self, logits, inputs):
        ...         return self.images.log().expand_as(logits)
        >>> outputs = Outputs(logits=torch.zeros(8, 1), features=torch.ones(8, 2))
        >>> Counted.fit(outputs, torch.ones(8, 1), torch.Generator())(outputs[:1]).a
        tensor([[4.]])
    """

    STATE: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **state: Tensor | float) -> None:
        super().__init__()
        if wrong := set(state) ^ set(self.STATE):
            raise LabelwiseError(
                f"The estimator is damaged, or {type(self).__name__}.STATE is wrong: "
                f"it lacks or adds {listed(sorted(wrong))}."
            )
        for name in self.STATE:
            self.register_buffer(name, torch.as_tensor(state[name]).contiguous())

    @classmethod
    def fit(cls, train: Outputs, targets: Tensor, random: torch.Generator) -> Self:
        """Learn from the training images. Further keys of the estimator's YAML file are passed by name.

        Args:
            train: Their `logits` (N, K) and `last_input` (N, D). The tensors are shared: do not change them.
            targets: (N, K), with 1 for present, 0 for absent and −1 for unknown.
            random: For any random choice.
        """
        return cls()

    def forward(self, outputs: Outputs) -> Beta | None:
        logits = outputs.logits.float()
        width = max(logits.shape[1] * self.working_width, outputs.last_input.shape[1])
        rows = max(1, _CELLS_AT_ONCE // width)
        with torch.autocast(logits.device.type, enabled=False):
            if torch.compiler.is_exporting() or len(logits) <= rows:
                return Beta.from_logit(logits, self._log_strength_of(outputs))
            log_strength = torch.empty_like(logits)
            for start in range(0, len(logits), rows):
                log_strength[start : start + rows] = self._log_strength_of(outputs[start : start + rows])
        return Beta.from_logit(logits, log_strength)

    def _log_strength_of(self, outputs: Outputs) -> Tensor:
        return self.log_strength(outputs.logits.float(), outputs.last_input.float())

    def log_strength(self, logits: Tensor, inputs: Tensor) -> Tensor:
        """log(a + b), (N, K). Each row depends on its own image alone.

        Args:
            logits: (N, K).
            inputs: (N, D), the last layer's.
        """
        raise NotImplementedError

    @property
    def working_width(self) -> int:
        """How many numbers `log_strength` holds for each cell, which sets the rows that it takes at once."""
        return 1


class Trained(Estimator):
    """The paper's method: a and b as the head gives them, or None for a head with no Beta."""

    def forward(self, outputs: Outputs) -> Beta | None:
        return outputs.trained_beta
