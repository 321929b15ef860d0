"""What the page shows beside its words: the pictures, their heat maps and the nearest training images."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.drawing.captions import without_folders
from labelwise.errors import LabelwiseError
from labelwise.features.outputs import predict_splits
from labelwise.model.assessment import Floats
from labelwise.review.cards import Cell
from labelwise.review.evidence import Evidence, rows_among
from labelwise.review.heat import has_cached_patches, heat_maps
from labelwise.review.judge import Judge
from labelwise.review.neighbours import Neighbours, neighbours, similarities
from labelwise.review.thumbnails import thumbnails

_CARD_SIDE = 448
# The neighbours share this many pixels. With a few hundred cards, each is large enough to be enlarged.
_NEIGHBOUR_PIXELS, _LEAST_SIDE = 1000 * 320**2, 144


@dataclass(frozen=True)
class CardPictures:
    """What could not be had is left out."""

    thumbnails: dict[int, str] = field(default_factory=dict)  # By the row of the evidence
    heat: dict[Cell, Floats] = field(default_factory=dict)
    neighbours: dict[Cell, Neighbours] = field(default_factory=dict)
    neighbour_names: dict[int, str] = field(default_factory=dict)  # By the row of the training images
    neighbour_thumbnails: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def pictures_for(judge: Judge, evidence: Evidence, cells: Collection[Cell]) -> CardPictures:
    labels_of: dict[int, list[int]] = defaultdict(list)
    for row, label in sorted(cells):
        labels_of[row].append(label)
    decoding, train = judge.run.decoding(), judge.train.manifest
    paths = {row: str(evidence.images[row]) for row in labels_of}
    pictures = thumbnails(paths, _CARD_SIDE, decoding, "the page's images")

    features, stored_paths = _as_stored(judge, paths)
    readable = {row: stored_paths.get(row, paths[row]) for row in pictures}
    classifier, runtime = judge.classifier, judge.runtime
    cached = has_cached_patches(classifier, judge.settings.recipe.frozen)
    if new := {row: path for row, path in readable.items() if row not in features}:
        passed = predict_splits(classifier, {"page": _manifest(new)}, runtime, frozen=cached)
        features.update(zip(new, passed["page"].features, strict=True))
    heat: dict[Cell, Floats] = {}
    notes = []
    try:
        each = heat_maps(classifier, _manifest(readable), runtime, cached=cached)
        for row, maps in zip(readable, each, strict=True):
            heat |= {(row, label): maps[label].copy() for label in labels_of[row]}
    except LabelwiseError as error:
        notes.append(without_folders(readable.values())(f"The cards have no heat maps. {error}"))

    found = dict(_nearest(judge, evidence, features, labels_of))
    shown = sorted({row for each in found.values() for row in each.having + each.lacking})
    names = {row: str(train.images[row]) for row in shown}
    shown_paths = {row: str(train.path(row)) for row in shown}
    side = np.clip(math.isqrt(_NEIGHBOUR_PIXELS // max(len(shown), 1)), _LEAST_SIDE, _CARD_SIDE)
    small = thumbnails(shown_paths, int(side), decoding, "the nearest training images")
    return CardPictures(pictures, heat, found, names, small, notes)


def _manifest(paths: Mapping[int, str]) -> Manifest:
    return Manifest.of("", list(paths.values()))


def _as_stored(judge: Judge, paths: Mapping[int, str]) -> tuple[dict[int, Floats], dict[int, str]]:
    """The features of those that are the run's own images, and their paths as the cache knows them."""
    features: dict[int, Floats] = {}
    spelt: dict[int, str] = {}
    for split in ("train", "val", "test"):
        if len(features) < len(paths) and judge.run.split_path(split).is_file():
            stored = judge.split(split)
            places = rows_among(stored.manifest, _manifest(paths))
            rows = [row for row, place in zip(paths, places, strict=True) if place >= 0]
            own = stored.take(places[places >= 0])
            features.update(zip(rows, own.features, strict=True))
            spelt.update(zip(rows, own.manifest.paths(), strict=True))
    return features, spelt


def _nearest(
    judge: Judge, evidence: Evidence, features: Mapping[int, Floats], labels_of: Mapping[int, list[int]]
) -> Iterator[tuple[Cell, Neighbours]]:
    if not features:
        return
    as_trained = rows_among(judge.train.manifest, evidence.manifest)
    targets = _as_annotated_now(judge.train.manifest.by_people().targets, evidence, as_trained)
    each = similarities(judge.train.features, np.stack(list(features.values())))
    for row, similarity in zip(
        features, console.progress(each, "Nearest images", len(features)), strict=True
    ):
        # A training image that was moved or copied is its own nearest.
        place = as_trained[row] if as_trained[row] >= 0 else similarity.argmax()
        itself = [int(place)] if evidence.splits[row] == "train" else []
        for label in labels_of[row]:
            yield (row, label), neighbours(similarity, targets[:, label], itself)


def _as_annotated_now(
    stored: NDArray[np.int8], evidence: Evidence, rows: NDArray[np.intp]
) -> NDArray[np.int8]:
    """The training images' labels, with what the tables under review say of them."""
    targets, given, rows = stored.copy(), evidence.targets[rows >= 0], rows[rows >= 0]
    targets[rows] = np.where(given == UNKNOWN, targets[rows], given)
    return targets
