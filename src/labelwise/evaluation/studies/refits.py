"""The run's head trained again on other rows, and the estimators fitted to the result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from labelwise.config import EstimatorChoice
from labelwise.inference.features import feature_tables
from labelwise.model.estimators import fit_chosen
from labelwise.model.features import FeatureTable
from labelwise.model.heads import table_outputs, takes_patches
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_classifier
from labelwise.runs.predictions import Predictions
from labelwise.runtime.devices import Runtime
from labelwise.training.refit import HeadTraining
from labelwise.uncertainty.beta import Beta
from labelwise.uncertainty.estimators import ESTIMATORS
from labelwise.uncertainty.outputs import Outputs


def run_features(run: RunFolder, **splits: Predictions) -> list[FeatureTable]:
    """What the run's head takes for these splits. Patches are not stored, and come from the cache."""
    tables = [FeatureTable(split.outputs.last_input) for split in splits.values()]
    if not takes_patches(run.settings().head):
        return tables
    manifests = {name: split.manifest for name, split in splits.items()}
    runtime = Runtime.in_precision_of(run.settings().trainer)
    cached = feature_tables(load_classifier(run.path), manifests, runtime).values()
    return [replace(own, read_patches=each.read_patches) for own, each in zip(tables, cached, strict=True)]


@dataclass(frozen=True)
class Refits:
    """Fresh heads, each trained on some rows of `inputs` and then applied to the `measured` inputs."""

    heads: HeadTraining
    seed: int
    inputs: FeatureTable
    targets: Tensor
    measured: FeatureTable

    def head(self, rows: Tensor | slice, seed_offset: int = 0) -> Callable[[FeatureTable], Outputs]:
        probe = self.heads.fit(self.inputs.take(rows), self.targets[rows], self.seed + seed_offset)
        return partial(table_outputs, probe.read)

    def betas(self, own: EstimatorChoice, rows: Tensor | slice = slice(None)) -> dict[str, Beta]:
        head = self.head(rows)
        train = replace(head(self.inputs.take(rows)), targets=self.targets[rows])
        return estimated_betas(train, head(self.measured), self.seed, own)


def estimated_betas(train: Outputs, measured: Outputs, seed: int, own: EstimatorChoice) -> dict[str, Beta]:
    """The Beta of every built-in estimator, and of the run's `own`. `trained` may have none."""
    choices = {str(choice): choice for choice in (*ESTIMATORS, own)}
    betas = {name: fit_chosen(choice, train, seed)(measured) for name, choice in choices.items()}
    return {name: beta for name, beta in betas.items() if beta is not None}
