"""A manifest, written as each tool exports it. Each function returns what `data.train` would name."""

import csv
import json
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from labelwise.data.manifest import PRESENT, UNKNOWN


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def write_lines(path, records):
    return write(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def write_csv(path, records, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, sorted({key for each in records for key in each}), delimiter=delimiter)
        writer.writeheader()
        for record in records:
            nested = {key: json.dumps(cell) for key, cell in record.items() if isinstance(cell, list | dict)}
            writer.writerow(record | nested)
    return path


def said(manifest):
    """For each image, the labels that are present, and those that are unknown with a question mark."""
    marks = {PRESENT: "", UNKNOWN: "?"}
    return {
        image: {
            label + marks[cell] for label, cell in zip(manifest.labels, row, strict=True) if cell in marks
        }
        for image, row in zip(manifest.images.tolist(), manifest.targets.tolist(), strict=True)
    }


def _rows(manifest):
    for number, (image, row) in enumerate(zip(manifest.images.tolist(), manifest.targets, strict=True)):
        yield number, image, [int(k) for k in (row == PRESENT).nonzero()[0]]


def _named(manifest):
    return [
        (number, image, [manifest.labels[k] for k in classes]) for number, image, classes in _rows(manifest)
    ]


def task(image, *annotations, **data):
    """Each annotation is a list of choices, or the annotation itself."""
    results = [
        each if isinstance(each, dict) else {"result": [{"from_name": "tag", "value": {"choices": each}}]}
        for each in annotations
    ]
    return {"data": {"image": image, **data}, "annotations": results}


def flat(image, number=1, **results):
    return {"image": image, "annotation_id": number, "annotator": 1, "lead_time": 2.5, **results}


def _address(image):
    return f"/data/local-files/?d={quote(image)}"


def _flat_records(manifest):
    def result(names):
        return {} if not names else {"choice": names[0] if len(names) == 1 else {"choices": names}}

    return [flat(_address(image), number + 1, **result(names)) for number, image, names in _named(manifest)]


def label_studio_json(folder, manifest):
    return write(folder / "p.json", [task(_address(image), names) for _, image, names in _named(manifest)])


def label_studio_min(folder, manifest):
    return write(folder / "p.json", _flat_records(manifest))


def label_studio_csv(folder, manifest):
    return write_csv(folder / "p.csv", _flat_records(manifest))


def cvat(folder, manifest):
    root = Element("annotations")
    labels = SubElement(SubElement(SubElement(root, "meta"), "job"), "labels")
    for label in manifest.labels:
        SubElement(SubElement(labels, "label"), "name").text = label
    for number, image, names in _named(manifest):
        element = SubElement(root, "image", id=str(number), name=image)
        for name in names:
            SubElement(element, ("tag", "box", "polygon", "mask")[number % 4], label=name)
    ElementTree(root).write(folder / "annotations.xml", encoding="utf-8", xml_declaration=True)
    return folder / "annotations.xml"


def metadata_lists(folder, manifest):
    records = [{"file_name": image, "labels": names} for _, image, names in _named(manifest)]
    return write_lines(folder / "metadata.jsonl", records)


def metadata_objects(folder, manifest):
    records = [
        {"file_name": image, "objects": {"bbox": [[0.0, 0.0, 1.0, 1.0]] * len(names), "category": names}}
        for _, image, names in _named(manifest)
    ]
    pq.write_table(pa.Table.from_pylist(records), folder / "metadata.parquet")
    return folder


def coco(folder, manifest, name="instances.json"):
    pairs = [(number, k) for number, _, classes in _rows(manifest) for k in classes]
    dataset = {
        "images": [{"id": 3 * number, "file_name": image} for number, image, _ in _rows(manifest)],
        "annotations": [{"id": 1, "image_id": 3 * number, "category_id": 5 * k} for number, k in pairs],
        "categories": [{"id": 5 * k, "name": label} for k, label in enumerate(manifest.labels)],
    }
    return write(folder / name, dataset)


def yolo(folder, manifest):
    for _, image, classes in _rows(manifest):
        if not (folder / "images" / image).exists():
            write(folder / "images" / image)
        lines = "".join(f"{k} 0.5 0.5 0.1 0.2\n" for k in classes)
        write((folder / "labels" / image).with_suffix(".txt"), lines)
    return write(folder / "data.yaml", yaml.safe_dump({"train": "images", "names": list(manifest.labels)}))
