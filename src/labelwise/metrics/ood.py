"""How well a score tells in-distribution images, the positive class, from OOD images."""

import math

import numpy as np

from labelwise.metrics.ranking import Array, auroc, average_precision


def fpr95(in_scores: Array, out_scores: Array) -> float:
    """The share of OOD images at or above the highest threshold that keeps 95 % of the others."""
    if not (len(in_scores) and len(out_scores)):
        return math.nan
    dropped = len(in_scores) // 20
    return float(np.mean(out_scores >= np.partition(in_scores, dropped)[dropped]))


def ood_metrics(in_scores: Array, out_scores: Array) -> dict[str, float]:
    """FPR95, AUROC and AUPR-In, as fractions, for a score that is higher in distribution."""
    scores = np.concatenate([in_scores, out_scores])
    if not (len(in_scores) and len(out_scores)) or np.isnan(scores).any():
        return dict.fromkeys(("fpr95", "auroc", "aupr"), math.nan)
    is_in = np.repeat([1, 0], [len(in_scores), len(out_scores)])
    return {
        "fpr95": fpr95(in_scores, out_scores),
        "auroc": auroc(scores, is_in),
        "aupr": average_precision(scores, is_in),
    }
