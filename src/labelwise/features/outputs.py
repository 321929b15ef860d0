"""A classifier's outputs for whole splits: through the feature store if its backbone is frozen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from labelwise.data.manifest import Manifest
from labelwise.features.formats import for_inference
from labelwise.features.passes import forward_pass
from labelwise.features.store import FeatureStore
from labelwise.model.assessment import Assessment
from labelwise.model.classifier import Classifier
from labelwise.model.features import FeatureTable
from labelwise.model.heads import table_outputs
from labelwise.runtime.devices import Runtime


def predict_splits(
    classifier: Classifier, manifests: Mapping[str, Manifest], runtime: Runtime, *, frozen: bool
) -> dict[str, Assessment]:
    if frozen:
        tables = FeatureStore.tables(classifier, manifests, runtime)
        return {split: head_pass(classifier, images, tables[split]) for split, images in manifests.items()}
    fast = for_inference(classifier, runtime)
    passed = {
        split: Assessment.of(images, classifier.labels, forward_pass(fast, images, runtime))
        for split, images in manifests.items()
        if len(images)
    }
    # A split with no image, as val is where a model decided every label, has the others' columns.
    for split in manifests.keys() - passed.keys():
        some = next(iter(passed.values()))
        passed[split] = replace(some.take(np.zeros(0, np.intp)), manifest=manifests[split])
    return {split: passed[split] for split in manifests}


def head_pass(classifier: Classifier, manifest: Manifest, table: FeatureTable) -> Assessment:
    """From features that are at hand."""
    return Assessment.of(manifest, classifier.labels, table_outputs(classifier.read, table))
