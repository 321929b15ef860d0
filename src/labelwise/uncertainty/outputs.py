"""What one forward pass leaves, as tensors: the input of every estimator and OOD detector."""

from dataclasses import dataclass, fields
from typing import Any, Self

from torch import Tensor

from labelwise.uncertainty.beta import Beta


@dataclass(frozen=True)
class Outputs:
    logits: Tensor  # (N, K)
    features: Tensor  # (N, D), pooled
    a: Tensor | None = None  # (N, K), as trained; None for a head with no Beta
    b: Tensor | None = None
    hidden: Tensor | None = None  # The last layer's input, where that differs from `features`
    targets: Tensor | None = None  # (N, K): 1 present, 0 absent, −1 unknown

    @property
    def last_input(self) -> Tensor:
        return self.features if self.hidden is None else self.hidden

    @property
    def trained_beta(self) -> Beta | None:
        return None if self.a is None or self.b is None else Beta.from_log(self.a.log(), self.b.log())

    def tensors(self) -> dict[str, Tensor]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: value[rows] for name, value in self.tensors().items()})

    def __len__(self) -> int:
        return len(self.logits)
