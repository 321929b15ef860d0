"""One signed-gradient step on the pixels before scoring, and the choice of its size."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from labelwise.errors import LabelwiseError
from labelwise.metrics.ood import fpr95
from labelwise.ood.detector import Detector, checked_count
from labelwise.ood.synthetic import synthetic_outliers
from labelwise.uncertainty.outputs import Outputs

Model = Callable[[Tensor], Outputs]


class SteppingDetector(Detector):
    """A detector that first moves each pixel by ε, in the direction that raises `objective`.

    Args:
        steps: The sizes of ε to choose from, on pixels in [0, 1]. `score` alone is the score at ε = 0.
        tuning_images: How many in-distribution images the choice is made on.

    Examples:
        >>> class Brightness(SteppingDetector):
        ...     def score(self, outputs):
        ...         return outputs.features.mean(1)
        >>> model = lambda pixels: Outputs(torch.zeros(len(pixels), 1), pixels.flatten(1))
        >>> Brightness().stepped_scores(model, torch.full((1, 3, 2, 2), 0.5), [0, 0.1]).flatten()
        tensor([0.5000, 0.6000])
    """

    def __init__(self, steps: Sequence[float] = (0.0,), tuning_images: int = 200) -> None:
        self.tuning_images = checked_count("tuning_images", tuning_images)
        sizes = steps if isinstance(steps, Sequence) else [steps]
        if not sizes or not all(isinstance(size, int | float) and 0 <= size <= 1 for size in sizes):
            raise LabelwiseError(f"steps lists sizes between 0 and 1, such as [0, 0.002]; got {steps!r}.")
        self.steps = sorted(set(sizes))

    def objective(self, outputs: Outputs) -> Tensor:
        """What the step raises, (N,). By default, the score.

        Args:
            outputs: For N images, with gradients.
        """
        return self.score(outputs)

    def stepped_scores(self, model: Model, pixels: Tensor, steps: Sequence[float]) -> Tensor:
        """The scores after each size of step, (steps, N), all from one gradient.

        Args:
            model: From pixels to `Outputs`, differentiably.
            pixels: (N, 3, R, R), in [0, 1].
            steps: The sizes of ε.
        """
        with torch.enable_grad():
            pixels = pixels.detach().requires_grad_()
            outputs = model(pixels)
            direction = torch.autograd.grad(self.objective(outputs).sum(), pixels)[0].sign()
        with torch.no_grad():
            stepped = (model(pixels + step * direction) if step else outputs for step in steps)
            return torch.stack([self.score(moved) for moved in stepped])

    def tune(self, model: Model, batches: Iterable[Tensor], seed: int) -> dict[float, float]:
        """Each step's FPR95, for in-distribution images against as many outliers made of them.

        Args:
            model: From pixels to `Outputs`, differentiably.
            batches: The images, as pixels (N, 3, R, R) in [0, 1].
            seed: For the outliers.
        """
        generator = torch.Generator().manual_seed(seed)
        real, made, seen = [], [], 0
        for pixels in batches:
            real.append(self.stepped_scores(model, pixels, self.steps))
            made.append(self.stepped_scores(model, synthetic_outliers(pixels, generator, seen), self.steps))
            seen += len(pixels)
        pairs = zip(self.steps, torch.cat(real, 1).numpy(), torch.cat(made, 1).numpy(), strict=True)
        return {step: fpr95(in_scores, out_scores) for step, in_scores, out_scores in pairs}
