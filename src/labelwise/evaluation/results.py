"""From the forward passes of a model to all that a run stores about it."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from labelwise.config import EvaluationSettings
from labelwise.data import spill
from labelwise.data.manifest import PRESENT
from labelwise.evaluation.ood_scores import build_detectors, score_splits
from labelwise.evaluation.split_metrics import split_metrics
from labelwise.heads.cross_fitted import with_training_images
from labelwise.heads.estimators import estimator_kind
from labelwise.heads.held_out import HeldOut
from labelwise.heads.posthoc import PostHoc
from labelwise.heads.spec import HeadSpec
from labelwise.metrics.ood import ood_metrics
from labelwise.model.assessment import Assessment
from labelwise.model.classifier import Classifier
from labelwise.runs.predictions import OOD
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.untaught import Untaught


@dataclass(frozen=True)
class Results:
    posthoc: PostHoc
    splits: dict[str, Assessment]  # All but the training one, assessed and scored
    metrics: dict[str, Any]


def check_evaluation(settings: EvaluationSettings) -> None:
    estimator_kind(settings.estimator)
    build_detectors(settings.ood)


def results_of(
    classifier: Classifier,
    splits: dict[str, Assessment],
    settings: EvaluationSettings,
    runtime: Runtime,
    own_val: Assessment | None = None,
    spec: HeadSpec | None = None,
) -> Results:
    """Takes the training split out of `splits`, to make room for the others' results.

    Nothing is fitted on another data set: with `own_val`, the run's validation images calibrate, as in use.
    """
    posthoc, val = _fit_posthoc(
        splits["train"], splits["val"] if own_val is None else own_val, classifier.head.link, settings, spec
    )
    ood = settings.ood if any(split.startswith(OOD) for split in splits) else settings.ood.changed(scores={})
    scores, notes = score_splits(ood, classifier, splits, settings.seed, runtime)
    del splits["train"]
    assessed = {}
    for split, passed in splits.items():
        each = val if split == "val" and own_val is None else passed.assessed(posthoc.assess(passed.outputs))
        assessed[split] = replace(each, scores=scores[split] | each.scores)
    return Results(posthoc, assessed, _metrics(assessed) | {"ood_notes": notes})


def _fit_posthoc(
    train: Assessment, val: Assessment, link: str, settings: EvaluationSettings, spec: HeadSpec | None
) -> tuple[PostHoc, Assessment]:
    spill.make_room_for(train.features.nbytes)
    one_each = bool(((train.targets == PRESENT).sum(1) == 1).all()) and len(train.labels) > 1
    posthoc, columns = PostHoc.fit(
        train.outputs,
        val.outputs,
        estimator=settings.estimator,
        false_alarm_rate=settings.false_alarm_rate,
        exclusive=link == "dirichlet" and one_each,
        seed=settings.seed,
        untaught=Untaught.among(torch.from_numpy(train.targets), has_names=bool(spec and spec.names)),
        spec=spec,
        basis=settings.familiarity_basis,
    )
    held_out = HeldOut.of(val := val.assessed(columns), train)
    posthoc.held_out = with_training_images(held_out, train, posthoc.calibration, settings.seed)
    return posthoc, val


def _metrics(splits: dict[str, Assessment]) -> dict[str, Any]:
    inside = splits.get("test", splits["val"])
    outside = {split.removeprefix(OOD): each for split, each in splits.items() if split.startswith(OOD)}
    labelled = ["val", "test"] if "test" in splits and inside.is_labelled else ["val"]
    return {split: split_metrics(splits[split]) for split in labelled} | {
        "ood": {
            name: {key: ood_metrics(inside.scores[key], each.scores[key]) for key in inside.scores}
            for name, each in outside.items()
        },
        "ood_sizes": {name: {"in": len(inside), "out": len(each)} for name, each in outside.items()},
    }
