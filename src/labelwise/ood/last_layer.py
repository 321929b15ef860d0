"""The head's weights, as a detector reads them."""

from dataclasses import dataclass

from torch import Tensor, einsum

from labelwise.uncertainty.heads import find_link
from labelwise.uncertainty.outputs import Outputs


@dataclass(frozen=True)
class LastLayer:
    """The linear layer from `Outputs.last_input` to the raw outputs, with any scaling of its input folded in.

    Args:
        weight: (K, width, D). The width is 1 for a bare logit, and 2 for the evidence for and against.
        bias: (K, width).
        link: The name of the link that reads the raw outputs.

    Examples:
        >>> import torch
        >>> head = LastLayer(torch.tensor([[[1.0, 2.0]]]), torch.zeros(1, 1), "logit")
        >>> outputs = Outputs(logits=torch.tensor([[3.0]]), features=torch.ones(1, 2))
        >>> head.logits(outputs, outputs.last_input / 2)
        tensor([[1.5000]])
    """

    weight: Tensor
    bias: Tensor
    link: str

    def logits(self, outputs: Outputs, last_input: Tensor) -> Tensor:
        """The logits, (N, K), if the layer had another input. What a spatial head's patches add stays.

        Args:
            outputs: For N images.
            last_input: (N, D), in the place of `outputs.last_input`.
        """
        raw, change = self.bias, last_input
        if outputs.raw is not None:
            raw, change = outputs.raw, last_input - outputs.last_input
        return find_link(self.link)(raw + einsum("nd,kwd->nkw", change, self.weight))[0]
