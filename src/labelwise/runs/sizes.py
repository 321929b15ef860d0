"""About how many bytes a run and its cached features will take, before it is trained."""

from dataclasses import dataclass

from labelwise.config import Settings
from labelwise.ood.familiarity import STORED_IMAGES

_FLOAT = 4
_NAME_AND_DIGEST = 200
_LAST_LAYER_FLOATS = 100**2  # For each label, of a fitted estimator


@dataclass(frozen=True)
class Network:
    weight_bytes: int
    features: int
    patch_bytes: int  # Of one image in the cache, if the head takes patches

    @property
    def cached_bytes(self) -> int:
        return _FLOAT * self.features + self.patch_bytes


def run_bytes(job: Settings, backbone: Network, labels: int, train: int, others: int) -> int:
    """For `train` training images, and `others` of all the other splits and OOD sets."""
    recipe, features, network = job.recipe, backbone.features, backbone.weight_bytes
    head = _FLOAT * (features * recipe.hidden + 2 * labels * (recipe.hidden or features))
    fitted = min(train, STORED_IMAGES) * features + (job.estimator != "trained") * labels * _LAST_LAYER_FLOATS
    # The weights that train, and one or two moments of each.
    checkpoint = (head + (not recipe.frozen) * network) * (2 if recipe.optimizer == "sgd" else 3)
    kept = 1 + sum(each.target.endswith("ModelCheckpoint") for each in job.callbacks.values() if each)
    # Each cell has a target, a logit, a and b; outside training also two estimates, two probabilities and a
    # tag, and in the model what a promise rests on.
    passed, assessed = _NAME_AND_DIGEST + _FLOAT * (features + recipe.hidden) + 13 * labels, 22 * labels
    cross_fitted = 9 * labels * (recipe.frozen and job.promise_folds > 0)  # A logit, and the model's part
    predictions = (train + others) * passed + others * assessed + train * cross_fitted
    return network + head + _FLOAT * fitted + kept * checkpoint + predictions
