"""From the annotations that a reader found to a manifest, by the options that hold for every format."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import SPLIT_KEYS, splits_of
from labelwise.data.manifest import ABSENT, BY_MODEL, PRESENT, UNKNOWN, Manifest
from labelwise.data.matrix import all_absent, only_columns
from labelwise.data.table import headings
from labelwise.data.table.addresses import file_names, is_address
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.locate import locate
from labelwise.data.table.messages import counted
from labelwise.data.table.text import LONGEST_PATH, label_name, number
from labelwise.data.table.vocabulary import choose_labels, require_size, vocabulary
from labelwise.data.table.votes import agreed
from labelwise.data.ties import numbered
from labelwise.errors import LabelwiseError, listed

_BY_MODEL = "by_model"  # For `data.ignore`


class Annotation(NamedTuple):
    """What one rater says of one image. A label that is neither `present` nor `unknown` is absent."""

    place: str  # Where the file has it: "row 3"
    image: str
    present: Collection[str] | None  # None if the image is not annotated
    unknown: Collection[str] = ()
    subset: str = ""
    facts: Mapping[str, Any] = MappingProxyType({})  # Such as the patient, for `data.group`
    absent: Collection[str] | None = None  # If the file lists these, any other label is unknown
    is_models: bool = False  # Whether a model said it, and no person


@dataclass(frozen=True, eq=False, kw_only=True)
class Export(LabelFile):
    places: Sequence[str]  # For each image, where the file first speaks of it
    unused: Sequence[str] = ()  # Keys that are not read as labels
    is_exhaustive: bool = True

    def at(self, image: int) -> str:
        return f"{self.path}, {self.places[image]}"

    @property
    def lists_every_positive(self) -> bool:
        return self.is_exhaustive

    def require_labels(self) -> None:
        if self.unused and not self.manifest.labels:
            raise LabelwiseError(
                f"{self.path}: cannot tell which of {listed(self.unused, 12)} holds labels. "
                "Name it with data.labels=KEY."
            )
        super().require_labels()


def export_of(
    source: Source,
    annotations: Sequence[Annotation],
    declared: Iterable[str] = (),
    *,
    keys: Collection[str] = (),
    unused: Sequence[str] = (),
    is_exhaustive: bool = True,
) -> Export:
    """`declared` are the labels that the file lists. The options may name its `keys` as well as labels."""
    if not annotations:
        raise LabelwiseError(f"{source.path} lists no images. Export it again, with some.")
    for each in annotations:
        if not 0 < len(each.image) <= LONGEST_PATH:
            raise source.refusal(each.place, "it has no image name. Fill that in, or remove the entry.")
    labels, ratings = _ratings(source, annotations, list(declared))
    keys, strict = {*keys, *SPLIT_KEYS, _BY_MODEL}, source.known is None
    kept, _ = choose_labels(source.path, labels, source.options, source.remarks, keys, strict)
    image_of = numbered([(each.image, each.subset) for each in annotations])[1]
    firsts = [annotations[first] for first in np.unique(image_of, return_index=True)[1].tolist()]
    places = [each.place for each in firsts]
    ratings, disagree = only_columns(ratings, kept), source.options.disagree
    targets = agreed(ratings, image_of, disagree, places, source.remarks)
    if kept and (count := int((targets.max(axis=1) == UNKNOWN).sum())):
        source.remarks.note(f"{counted(count, 'image')} with no annotation: every label is unknown.")

    images = file_names(
        [each.image for each in firsts], source.root if source.find_images else None, source.remarks
    )
    has_addresses = any(is_address(each.image) for each in firsts)

    def at(image: int) -> str:
        return f"{source.path}, {firsts[image].place}"

    if source.find_images:
        images = locate(images, source.root, at, source.remarks, source.options, from_addresses=has_addresses)
    manifest = Manifest.of(source.root, images, list(kept.values()), targets)
    is_models = np.array([each.is_models for each in annotations])
    if is_models.any() and _BY_MODEL not in source.options.ignore and not source.options.earlier_rules:
        source.remarks.warn(
            f"A model labelled {counted(len(set(image_of[is_models])), 'image')}, which can only train. "
            f"If a person has checked them all, pass data.ignore={_BY_MODEL}."
        )
        origins = all_absent(*targets.shape)
        origins[image_of[is_models]] = BY_MODEL
        manifest = replace(manifest, origins=origins)
    return Export(
        path=source.path,
        manifest=manifest,
        settled=source.options,
        remarks=source.remarks,
        splits=splits_of(source, [each.subset for each in firsts]),
        places=places,
        facts=_group_facts(source.options.group, firsts),
        has_addresses=has_addresses,
        unused=unused,
        is_exhaustive=is_exhaustive,
    )


def is_scored(value_of: Callable[[str], object]) -> bool:
    """Whether a shape or a tag has a model's score. Tools give a person's a score of 0 or 1, or none."""
    score = value_of("score") or value_of("confidence")
    return bool(score) and number(str(score)) not in (None, 0, 1)


def with_models_blanks(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Where a model labelled most images, it was also the model that found nothing in the others."""
    marked = [each.is_models for each in annotations if each.present]
    is_models = 2 * sum(marked) > len(marked)
    return [each._replace(is_models=True) if is_models and not each.present else each for each in annotations]


def _ratings(
    source: Source, annotations: Sequence[Annotation], declared: list[str]
) -> tuple[tuple[str, ...], NDArray[np.int8]]:
    """The labels, and one row of targets an annotation."""
    present, unknown = [each.present or () for each in annotations], [each.unknown for each in annotations]
    mentions = Counter(chain.from_iterable(chain(present, unknown)))
    require_size(source.path, len({*declared, *mentions}), len(annotations))
    labels, place = vocabulary(mentions, source.remarks, declared)
    if "" in labels:
        raise LabelwiseError(f"{source.path} has a label with no name. Name it, and export again.")
    ratings = all_absent(len(annotations), len(labels))
    ratings[[each.present is None or each.absent is not None for each in annotations]] = UNKNOWN
    absent = [each.absent or () for each in annotations]
    for value, names in ((ABSENT, absent), (UNKNOWN, unknown), (PRESENT, present)):
        rows = np.repeat(np.arange(len(names)), list(map(len, names)))
        ratings[rows, [place[name] for name in chain.from_iterable(names)]] = value
    return labels, ratings


def _group_facts(asked: str | None, firsts: list[Annotation]) -> dict[str, list[str]]:
    keys = dict.fromkeys(chain.from_iterable(each.facts for each in firsts))
    return {
        key: [_as_id(each.facts.get(key)) for each in firsts]
        for key in keys
        if key == asked or headings.group_kind(key)
    }


def _as_id(value: object) -> str:
    return "" if value is None else label_name(str(value)).casefold()
