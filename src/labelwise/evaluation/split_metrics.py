"""From the forward passes of a model to its stored predictions and `metrics.json`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from labelwise.data.manifest import PRESENT
from labelwise.evaluation.ood_scores import TEST, score_splits
from labelwise.inference.passes import outputs_of
from labelwise.metrics.calibration import expected_calibration_error, noise_bound
from labelwise.metrics.ood import ood_metrics
from labelwise.metrics.probability import brier_score, f1_scores, known_mean, negative_log_likelihood
from labelwise.metrics.ranking import ranking_metrics
from labelwise.model.classifier import Classifier
from labelwise.model.posthoc import Assessment, PostHoc
from labelwise.runs.folder import Config, RunFolder
from labelwise.runs.predictions import Predictions
from labelwise.runtime.devices import Runtime
from labelwise.runtime.host import return_freed_memory
from labelwise.uncertainty.beta import Beta

_UNCERTAINTIES = ("total", "aleatoric", "epistemic", "epistemic_share")
_LARGE_FEATURES = 2**27  # Bytes


@dataclass
class Passes:
    """The predictions of one model."""

    train: Predictions
    val: Predictions
    test: Predictions | None
    ood: dict[str, Predictions]


def fit_posthoc(config: Config, classifier: Classifier, passes: Passes) -> tuple[PostHoc, Assessment]:
    if passes.train.features.nbytes > _LARGE_FEATURES:
        return_freed_memory()
    one_each = bool(((passes.train.targets == PRESENT).sum(1) == 1).all()) and len(classifier.labels) > 1
    return PostHoc.fit(
        outputs_of(passes.train),
        outputs_of(passes.val),
        estimator=config["estimator"],
        false_alarm_rate=config["false_alarm_rate"],
        exclusive=classifier.head.link == "dirichlet" and one_each,
        seed=config["seed"],
    )


def measure(
    config: Config,
    classifier: Classifier,
    posthoc: PostHoc,
    passes: Passes,
    val: Assessment,
    folder: RunFolder,
) -> dict[str, Any]:
    """Write every split but the training one to `folder`, and return the metrics.

    The training features are let go of on the way, to make room for the other splits' results.
    """
    others = passes.ood | ({} if passes.test is None else {TEST: passes.test})
    ood_config = config["ood"] if passes.ood else config["ood"] | {"scores": {}}
    seed, runtime = config["seed"], Runtime.of(config["trainer"])
    val_scores, scores, notes = score_splits(
        ood_config, classifier, passes.train, passes.val, others, seed, runtime
    )
    passes.train = replace(passes.train, features=np.empty((len(passes.train), 0), np.float32), hidden=None)

    metrics: dict[str, Any] = {}
    inside = _assessed(passes.val, val, val_scores)
    inside.save(folder.split_path("val"))
    metrics["val"] = split_metrics(inside)
    if passes.test is None:
        folder.split_path("test").unlink(missing_ok=True)
    else:
        inside = _assessed(passes.test, posthoc.assess(outputs_of(passes.test)), scores[TEST])
        inside.save(folder.split_path("test"))
        if inside.is_labelled:
            metrics["test"] = split_metrics(inside)

    metrics |= {"ood": {}, "ood_sizes": {}, "ood_notes": notes}
    for name, predictions in passes.ood.items():
        outside = _assessed(predictions, posthoc.assess(outputs_of(predictions)), scores[name])
        outside.save(folder.ood_path(name))
        metrics["ood"][name] = {
            key: ood_metrics(inside.scores[key], outside.scores[key]) for key in inside.scores
        }
        metrics["ood_sizes"][name] = {"in": len(inside), "out": len(outside)}
    return metrics


def _assessed(predictions: Predictions, assessment: Assessment, scores: dict[str, Any]) -> Predictions:
    beta = assessment.beta
    return replace(
        predictions,
        estimated_a=None if beta is None else beta.a.numpy(),
        estimated_b=None if beta is None else beta.b.numpy(),
        calibrated=assessment.calibrated.numpy(),
        predicted=assessment.predicted.numpy(),
        familiarity=assessment.familiarity.numpy(),
        scores=scores | {"familiarity": assessment.familiarity_score.numpy()},
    )


def split_metrics(predictions: Predictions) -> dict[str, Any]:
    logits, targets, calibrated = predictions.logits, predictions.targets, predictions.calibrated
    assert calibrated is not None
    assert predictions.predicted is not None
    probability = torch.from_numpy(logits).sigmoid().numpy()
    metrics = ranking_metrics(logits, targets, predictions.labels)
    per_label = metrics.pop("per_label")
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


def _mean_uncertainties(predictions: Predictions, probability: Any) -> dict[str, float | None]:
    if predictions.estimated_a is None:
        total = known_mean(np.asarray(probability * (1 - probability)), predictions.targets)
        return dict.fromkeys(_UNCERTAINTIES) | {"total": total}
    beta = Beta(predictions.estimated_a, predictions.estimated_b)
    return {name: known_mean(getattr(beta, name).numpy(), predictions.targets) for name in _UNCERTAINTIES}
