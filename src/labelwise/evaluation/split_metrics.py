"""The figures of one labelled split, as `metrics.json` holds them."""

from typing import Any

import numpy as np
import torch

from labelwise.metrics.calibration import expected_calibration_error, noise_bound
from labelwise.metrics.precision_recall import precision_recall
from labelwise.metrics.probability import brier_score, f1_scores, known_mean, negative_log_likelihood
from labelwise.metrics.ranking import ranking_metrics
from labelwise.model.assessment import Assessment

_UNCERTAINTIES = ("total", "aleatoric", "epistemic", "epistemic_share")


def split_metrics(predictions: Assessment) -> dict[str, Any]:
    logits, targets, calibrated = predictions.logits, predictions.targets, predictions.calibrated
    probability = torch.from_numpy(logits).sigmoid().numpy()
    metrics = ranking_metrics(logits, targets, predictions.labels)
    per_label = metrics.pop("per_label")
    metrics |= precision_recall(logits, targets)
    for k, (entry, bound) in enumerate(
        zip(per_label.values(), noise_bound(calibrated, targets), strict=True)
    ):
        entry["brier"] = brier_score(probability[:, k], targets[:, k])
        entry["ece"] = expected_calibration_error(probability[:, k], targets[:, k])
        entry["noise_bound"] = float(bound)

    calibrated_logits = torch.from_numpy(calibrated).logit(eps=1e-7).numpy()
    metrics |= _probability_metrics(logits, probability, logits > 0, targets)
    metrics |= _mean_uncertainties(predictions, probability)
    metrics["calibrated"] = _probability_metrics(
        calibrated_logits, calibrated, predictions.predicted, targets
    )
    return metrics | {"per_label": per_label}


def _probability_metrics(logits: Any, probability: Any, predicted: Any, targets: Any) -> dict[str, float]:
    return f1_scores(predicted, targets) | {
        "nll": negative_log_likelihood(logits, targets),
        "brier": brier_score(probability, targets),
        "ece": expected_calibration_error(probability, targets),
    }


def _mean_uncertainties(predictions: Assessment, probability: Any) -> dict[str, float | None]:
    if predictions.a is None:
        total = known_mean(np.asarray(probability * (1 - probability)), predictions.targets)
        return dict.fromkeys(_UNCERTAINTIES) | {"total": total}
    beta = predictions.beta
    return {name: known_mean(getattr(beta, name).numpy(), predictions.targets) for name in _UNCERTAINTIES}
