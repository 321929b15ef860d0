"""FiftyOne's `labels.json` and `samples.json`: https://docs.voxel51.com/user_guide/export_datasets.html."""

import re
from typing import Any

from labelwise.data.exports.coco_index import cause_of
from labelwise.data.exports.documents import Fields
from labelwise.data.exports.export import Annotation, Export, export_of, is_scored, with_models_blanks
from labelwise.data.exports.source import Source
from labelwise.data.table.text import SPLITS, whole_number, words
from labelwise.errors import LabelwiseError, listed

_LISTS = ("classifications", "detections", "polylines", "keypoints")
_MODELS_FIELD = re.compile(r"\b(pred(s|ict\w*)?|zero shot|pseudo\w*|auto|inference|yolo\w*)\b")

_Image = tuple[str, list[Any] | None, str, bool]  # Its name, labels and split, and whether a model gave them


def is_fiftyone(fields: Fields) -> bool:
    is_by_name = isinstance(fields.get("labels"), dict) and fields.keys() <= {"labels", "classes"}
    return is_by_name or isinstance(fields.get("samples"), list)


def read_fiftyone(source: Source, dataset: Fields) -> Export:
    source.remarks.note("Read as FiftyOne's export.")
    try:
        classes = list(map(str, dataset.get("classes") or ()))
        images, keys = (
            _samples(source, dataset["samples"]) if "samples" in dataset else (_by_name(source, dataset), [])
        )
        annotations = [
            Annotation(
                f"image {name}",
                name,
                found and [_name(each, classes) for each in found],
                subset=split,
                is_models=is_models or any(map(_is_scored, found or ())),
            )
            for name, found, split, is_models in images
        ]
    except (AttributeError, LookupError, TypeError) as error:
        raise LabelwiseError(
            f"{source.path} is not as FiftyOne writes it ({cause_of(error)}). Export it again."
        ) from error
    return export_of(source, with_models_blanks(annotations), classes, keys=keys)


def _by_name(source: Source, dataset: Fields) -> list[_Image]:
    """The names have no suffix, and start from the folder `data`."""
    start = "data/" * (source.root / "data").is_dir()
    return [
        (name if name[:1] == "/" else start + name, _listed(each), "", False)
        for name, each in dataset["labels"].items()
    ]


def _samples(source: Source, samples: list[Fields]) -> tuple[list[_Image], list[str]]:
    """The fields that `data.labels` names, or else all that hold labels and are not predictions."""
    held: dict[str, list[Any]] = {}
    for sample in samples:
        for key, value in sample.items():
            if (
                isinstance(value, dict)
                and value.keys() & {"label", *_LISTS}
                and key not in source.options.ignore
            ):
                held.setdefault(key, []).extend(_listed(value) or [])
    asked = [key for key in held if key in source.options.labels]
    models = [key for key in held if _is_predicted(key, held[key])]
    keys = asked or [key for key in held if key not in models] or models
    if not asked and keys != models != []:
        source.remarks.warn(f"Left out as a model's: {listed(models)}. data.labels names the fields to read.")
    source.remarks.note(f"Labels from {listed(keys) or 'the tags'}.")
    images = []
    for sample in samples:
        tags = sample.get("tags") or []
        lists = [found for key in keys if (found := _listed(sample.get(key))) is not None]
        lists += [] if keys else [[tag for tag in tags if tag.lower() not in SPLITS]]
        split = next((tag for tag in tags if tag.lower() in SPLITS), "")
        labels = [each for found in lists for each in found] if lists else None
        is_models = any(sample.get(key) is not None for key in keys if key in models)
        images.append((str(sample["filepath"]), labels, split, is_models))
    return images, [*held, *source.options.ignore]


def _listed(value: Any) -> list[Any] | None:
    """One label or several, each a name, a class number or an object. None where nobody has looked."""
    if isinstance(value, dict):
        value = next((value[key] for key in _LISTS if key in value), value)
    found = value if isinstance(value, list) else [value]
    kept = [each for each in found if (each["label"] if isinstance(each, dict) else each) is not None]
    return None if value is None else kept


def _name(label: Any, classes: list[str]) -> str:
    label = label["label"] if isinstance(label, dict) else label
    if not classes or (isinstance(label, str) and not (label.isdecimal() and label not in classes)):
        return str(label)
    if not (place := whole_number(str(label))).isdecimal() or int(place) >= len(classes):
        raise IndexError(f"class {label} is not among the {len(classes):,} that it lists")
    return classes[int(place)]


def _is_predicted(field: str, labels: list[Any]) -> bool:
    return bool(_MODELS_FIELD.search(words(field))) or 2 * sum(map(_is_scored, labels)) > len(labels)


def _is_scored(label: Any) -> bool:
    return isinstance(label, dict) and is_scored(label.get)
