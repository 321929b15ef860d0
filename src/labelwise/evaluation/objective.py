"""The figure that a job returns to a sweeper, named by its path in `metrics.json`, as in `val/map`."""

from typing import Any

from labelwise.errors import LabelwiseError, did_you_mean, listed
from labelwise.metrics.precision_recall import ALL_FIGURES

RISING = ("map", "image_ap", "micro_ap", *ALL_FIGURES, "f1", "macro_f1", "ap", "auroc", "aupr")
FALLING = ("nll", "brier", "ece", "fpr95")
_NEUTRAL = ("total", "aleatoric", "epistemic", "epistemic_share")
_GROUPS = ("val", "test", "ood", "best_epoch")


def check_objective(objective: str) -> None:
    """Refuse what no run has, before one is trained."""
    group, figure = objective.partition("/")[0], objective.rpartition("/")[2]
    figures = (*RISING, *FALLING, *_NEUTRAL)
    if group not in _GROUPS or figure not in figures:
        hint = did_you_mean(objective.lower(), (f"{each}/{name}" for each in _GROUPS[:2] for name in figures))
        raise LabelwiseError(
            f"objective={objective} is not a figure.{hint} Give its path in metrics.json, "
            "as in val/cf1, val/calibrated/nll or ood/SET/familiarity/fpr95."
        )


def figure_at(objective: str, metrics: dict[str, Any]) -> float | None:
    """None if the run's images leave it undefined."""
    found: Any = metrics
    for key in objective.split("/"):
        if not (isinstance(found, dict) and key in found):
            there = listed(found, 30) if isinstance(found, dict) and found else "nothing"
            raise LabelwiseError(
                f"objective={objective}: the run's metrics.json has no {key}, but {there} in its place. "
                "Choose another objective, or give an older run today's figures with `labelwise evaluate`."
            )
        found = found[key]
    return None if found is None else float(found)
