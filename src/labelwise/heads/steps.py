"""What a training step minimises, and the optimiser that takes it: for `fit_head` and Lightning alike."""

from collections.abc import Iterable, Mapping

from torch import Tensor, nn
from torch.func import functional_call
from torch.optim import SGD, AdamW, Optimizer

from labelwise.config import Recipe
from labelwise.heads.plan import Plan
from labelwise.uncertainty.heads import Head

DIVERGED = "so the run diverged. Lower recipe.head_lr and recipe.backbone_lr, or use recipe.optimizer=adamw."

Weights = Mapping[str, Tensor]  # Some of a head's parameters, by name


def objective(
    plan: Plan, summed_loss: Tensor, terms: Tensor, images: int, head: Head, prior_mean: Weights | None = None
) -> Tensor:
    """A batch's loss, with its share of the head's Gaussian prior."""
    if ridge := float(plan.recipe.ridge):
        penalty = _penalty_around(prior_mean, head) if prior_mean else head.penalty()
        summed_loss = summed_loss + images / plan.images * ridge / 2 * penalty
    return summed_loss if plan.recipe.reduction == "sum" else summed_loss / terms


class _Penalty(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self) -> Tensor:
        return self.head.penalty()


def _penalty_around(mean: Weights, head: Head) -> Tensor:
    """The head's own penalty, which may weigh its parts unequally, of the departures from `mean`."""
    departures = {f"head.{name}": head.get_parameter(name) - value for name, value in mean.items()}
    penalty: Tensor = functional_call(_Penalty(head), departures)
    return penalty


def new_optimizer(
    recipe: Recipe, network: nn.Module, loss: nn.Module, *, fused: bool, on_gpu: bool = False
) -> Optimizer:
    groups = _parameter_groups(recipe, [*network.named_parameters(), *loss.named_parameters("loss")])
    if recipe.optimizer == "sgd":
        return SGD(groups, momentum=recipe.momentum, fused=(fused and on_gpu) or None)
    return AdamW(groups, betas=(recipe.momentum, 0.999), fused=fused or None)


def _parameter_groups(recipe: Recipe, named: Iterable[tuple[str, nn.Parameter]]) -> list[dict[str, object]]:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in named:
        rate = recipe.backbone_lr if name.startswith("backbone.") else recipe.head_lr
        if name == "head.linear.bias" and recipe.head_bias_lr is not None:
            rate = recipe.head_bias_lr
        decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return [{"params": own, "lr": rate, "weight_decay": decay} for (rate, decay), own in groups.items()]
