"""Any JSON in COCO's format: https://cocodataset.org/#format-data."""

from os.path import isfile, join
from typing import Any

from labelwise.data.exports.blanks import with_blanks_settled
from labelwise.data.exports.coco_index import cause_of, index_of
from labelwise.data.exports.documents import Fields
from labelwise.data.exports.export import Annotation, Export, export_of, is_scored, with_models_blanks
from labelwise.data.exports.keys import subset_in
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import split_named
from labelwise.data.images import visible_entries
from labelwise.data.table.text import natural_order, whole_number
from labelwise.data.table.vocabulary import require_size
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH113, PTH118 - pathlib takes seconds over a large file


def is_coco(fields: Fields) -> bool:
    return isinstance(fields.get("images"), list) and "file_name" not in fields


def read_coco_json(source: Source, dataset: Fields) -> Export:
    source.remarks.note("Read as COCO's JSON.")
    if isinstance(categories := dataset.get("categories"), list):
        require_size(source.path, len(categories), len(dataset["images"]))
    try:
        coco = index_of(_with_plain_ids(dataset))
        names = _category_names(source, coco)
        is_annotated = "annotations" in dataset  # A list of test images lacks the section
        annotations = [_annotation(coco, names, image, is_annotated) for image in coco.imgs.values()]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise LabelwiseError(
            f"{source.path} is damaged or not in COCO's format: {cause_of(error)}. "
            "Correct it, or export it again."
        ) from error
    if folder := _image_folder(source, [each.image for each in annotations[:100]]):
        annotations = [each._replace(image=f"{folder}/{each.image}") for each in annotations]
    blank = [each.present == set() and each.absent is None for each in annotations]
    annotations = with_blanks_settled(source, with_models_blanks(annotations), blank, "no annotation")
    is_federated = any("neg_category_ids" in image for image in coco.imgs.values())
    if is_federated:
        source.remarks.note("As in LVIS, a label is absent only where neg_category_ids lists it.")
    return export_of(source, annotations, names.values(), is_exhaustive=not is_federated)


def _id(value: object) -> str:
    """Converters mix 7, 7.0 and "7"."""
    return whole_number(str(value))


def _with_plain_ids(dataset: Fields) -> Fields:
    """Ids as text, and one annotation an object, where a panoptic file has one an image."""
    plain = {
        section: [entry | {"id": _id(entry["id"])} for entry in dataset[section]]
        for section in ("images", "categories")
        if section in dataset
    }
    objects = [
        {"id": 0, "image_id": _id(annotation["image_id"]), "category_id": _id(part["category_id"])}
        | {"is_models": is_scored(part.get)}
        for annotation in dataset.get("annotations") or ()
        for part in annotation.get("segments_info", [annotation])
    ]
    return plain | {"annotations": objects}


def _category_names(source: Source, coco: Any) -> dict[str, str]:
    """By id. Roboflow lists the project itself as a category, above the others and with no objects."""
    parents = {category.get("supercategory") for category in coco.cats.values()} - {"none"}
    names = {}
    for key in sorted(coco.cats, key=natural_order):
        name, parent = coco.cats[key]["name"], coco.cats[key].get("supercategory")
        if parent == "none" and name in parents and key not in coco.catToImgs:
            source.remarks.note(f"The category {name} only stands above the others, so it is not a label.")
        else:
            names[key] = "" if name is None else str(name).replace("\0", "")
    return names


def _annotation(coco: Any, names: dict[str, str], image: Fields, is_annotated: bool) -> Annotation:
    objects = coco.imgToAnns.get(image["id"], ())
    present = {names[each["category_id"]] for each in objects}
    is_models = any(each["is_models"] for each in objects)
    absent = None
    if is_annotated and "neg_category_ids" in image:
        absent = [names[key] for key in map(_id, image["neg_category_ids"]) if key in names]
    if "file_name" not in image and "coco_url" in image:
        name = str(image["coco_url"])
    else:
        name = str(image["file_name"] or "").strip()
    said = present if is_annotated else None
    return Annotation(f"image {image['id']}", name, said, (), subset_in(image), image, absent, is_models)


def _image_folder(source: Source, names: list[str]) -> str:
    """The folder that the file is named after, since `train/1.jpg` and `val/1.jpg` are both `1.jpg` in it."""
    root, stem = source.root, source.path.stem
    if not split_named(stem) or any(isfile(join(root, name)) for name in names):
        return ""
    for parent in ("", "images/"):
        for entry in visible_entries(root / parent) if (root / parent).is_dir() else ():
            if split_named(entry.name) == split_named(stem):
                for folder in (f"{parent}{entry.name}", f"{parent}{entry.name}/images"):
                    if any(isfile(join(root, folder, name)) for name in names):
                        return folder
    return ""
