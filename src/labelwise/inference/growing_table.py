"""A frozen backbone's features, computed a few images at a time and usable meanwhile."""

import numpy as np
import torch

from labelwise.data import cache
from labelwise.data.manifest import Manifest
from labelwise.inference.features import cached_features, fill_from_cache, model_key
from labelwise.inference.patch_cache import PatchCache
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable, Rows
from labelwise.runtime.devices import Runtime


class GrowingTable:
    """Only the rows of `table` that are `ready` mean anything. It starts with those that are cached."""

    def __init__(self, classifier: Classifier, manifest: Manifest, runtime: Runtime) -> None:
        self.classifier, self._manifest, self._runtime = classifier, manifest, runtime
        model = model_key(classifier, runtime)
        self._patches = PatchCache(classifier, manifest, runtime, model) if classifier.patch_shape else None
        if self._patches:
            self.ready, self.table = ~self._patches.look_up(), self._patches.table()
            if lacking := int((~self.ready).sum()):
                self._patches.require_room(lacking)
        else:
            pooled = np.empty((len(manifest), classifier.source.features), np.float32)
            self.ready = ~fill_from_cache(pooled, cache.file_identities(manifest.paths()), model)
            self.table = FeatureTable(torch.from_numpy(pooled))

    def compute(self, rows: Rows) -> None:
        if self._patches:
            self._patches.compute(rows)
        else:
            computed = cached_features(self.classifier, self._manifest.take(rows), self._runtime)
            self.table.pooled[rows] = torch.from_numpy(computed)
        self.ready[rows] = True
