"""Judging each training image by a head that never saw it. A model agrees with its own training labels."""

import torch

from labelwise import console
from labelwise.config import EstimatorChoice, FamiliarityBasis
from labelwise.data import spill
from labelwise.errors import LabelwiseError
from labelwise.evaluation.refits import run_features
from labelwise.features.store import FeatureStore
from labelwise.heads.estimators import fit_chosen
from labelwise.heads.fitting import cross_predict
from labelwise.heads.spec import HeadSpec
from labelwise.model import backbones
from labelwise.model.assessment import Assessment
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable
from labelwise.model.heads import takes_patches
from labelwise.ood.familiarity import Familiarity
from labelwise.runs.folder import RunFolder
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.folds import FOLDS
from labelwise.uncertainty.outputs import Columns, Outputs
from labelwise.uncertainty.untaught import Untaught

# Half of this many images trains a head about as well as four fifths, for a quarter of the work.
_TWO_FOLDS_FROM = 40_000

_LEFT_OUT = "Each training image is judged by a model whose last layers were trained again without it"
_SEEN = "so the layers below those have seen your labels. An error that they learnt by heart stays hidden."


def unbiased_features(
    run: RunFolder, classifier: Classifier, train: Assessment, runtime: Runtime
) -> tuple[FeatureTable, str]:
    """Features that never trained on the labels, where there are any, and a sentence on which they are."""
    settings, stored = run.settings(), FeatureTable(train.network.features)
    if settings.recipe.frozen:
        try:
            (stored,) = run_features(run, train=train)
        except LabelwiseError as error:
            console.warn(f"{error} The training images are judged by pooled heads, which miss small things.")
        return stored, f"{_LEFT_OUT}. The layers below those never saw your labels."
    if settings.backbone.weights == "random":
        return stored, f"{_LEFT_OUT}. This run began from random weights, {_SEEN}"
    try:
        # Loading the run imported its module, if that was allowed.
        backbone = backbones.create_frozen(
            settings.backbone.changed(module=None), classifier.preprocessing.size
        )
        original = Classifier(
            backbone, ["any"], "logit", classifier.preprocessing, head=classifier.head_settings
        )
        table = FeatureStore(original, train.manifest, runtime).filled()
    except (LabelwiseError, OSError) as error:
        console.warn(f"The backbone as it was before fine-tuning could not be run. {error}")
        return stored, f"{_LEFT_OUT}. The original network could not be run, {_SEEN}"
    return table, (
        f"{_LEFT_OUT}. The layers below those are as before fine-tuning, and never saw your labels."
    )


def cross_fit(
    train: Assessment,
    table: FeatureTable,
    spec: HeadSpec,
    estimator: EstimatorChoice,
    seed: int,
    basis: FamiliarityBasis = "neighbours",
) -> Assessment:
    """Each fold as assessed by a head, an estimator and a familiarity fitted on the other groups."""
    units, targets = train.outputs.units, torch.from_numpy(train.targets)
    if (groups := len(units.bincount())) < 2:
        raise LabelwiseError("Reviewing training images takes at least two that are of different groups.")
    if takes_patches(spec.head) and table.read_patches is None:
        spec = spec.pooled()
    folds = 2 if len(train) >= _TWO_FOLDS_FROM else min(FOLDS, groups)
    console.note(f"Fitting {folds} heads, each to judge the training images that it leaves out.")
    spill.make_room_for(table.pooled.nbytes)
    untaught = Untaught.among(targets, has_names=bool(spec.names))

    def assess(fitted: Outputs, held_out: Outputs) -> Columns:
        beta = fit_chosen(estimator, fitted, spec, seed)(held_out)
        columns = {"familiarity": Familiarity.fit(fitted, held_out, seed, basis)[1]}
        beta = beta and untaught.widened(beta)
        return columns if beta is None else columns | {"a": beta.a, "b": beta.b}

    outputs, columns = cross_predict(spec, table, targets, units, seed, folds=folds, assess=assess)
    columns["probability"] = untaught.probability(outputs.logits)
    columns["calibrated"] = untaught.calibrated(outputs.logits.sigmoid())
    return Assessment(train.manifest, outputs, {name: value.numpy() for name, value in columns.items()})
