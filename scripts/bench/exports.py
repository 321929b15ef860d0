"""CPU time to read each tool's export and find its images, and to refuse one with too many labels."""

import csv
import json
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness import Row, Setting, apart

from labelwise.data.label_files.reading import read_label_file
from labelwise.errors import LabelwiseError

Images = dict[str, list[int]]  # Each image's classes


def _names(classes: Iterable[int]) -> list[str]:
    return [f"concept{k}" for k in classes]


def _all_names(images: Images) -> list[str]:
    return _names(range(max(map(max, images.values())) + 1))


def _label_studio_json(folder: Path, images: Images) -> Path:
    tasks = [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-{image}"},
            "annotations": [{"result": [{"from_name": "tags", "value": {"choices": _names(classes)}}]}],
        }
        for image, classes in images.items()
    ]
    (path := folder / "tasks.json").write_text(json.dumps(tasks))
    return path


def _label_studio_csv(folder: Path, images: Images) -> Path:
    with (path := folder / "tasks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["annotation_id", "annotator", "choice", "image", "lead_time"])
        for image, classes in images.items():
            choices = json.dumps({"choices": _names(classes)})
            writer.writerow([1, 1, choices, f"/data/upload/1/0a1b2c3d-{image}", 2.5])
    return path


def _cvat(folder: Path, images: Images) -> Path:
    tags = {image: "".join(f'<tag label="{name}"/>' for name in _names(ks)) for image, ks in images.items()}
    elements = "\n".join(f'<image name="{image}">{inside}</image>' for image, inside in tags.items())
    (path := folder / "annotations.xml").write_text(f"<annotations>{elements}</annotations>")
    return path


def _metadata(folder: Path, images: Images) -> Path:
    lines = (
        json.dumps({"file_name": f"images/{image}", "labels": _names(ks)}) for image, ks in images.items()
    )
    (path := folder / "metadata.jsonl").write_text("\n".join(lines))
    return path


def _coco(folder: Path, images: Images) -> Path:
    dataset = {
        "images": [{"id": image, "file_name": f"images/{image}"} for image in images],
        "annotations": [{"image_id": image, "category_id": k} for image, ks in images.items() for k in ks],
        "categories": [{"id": k, "name": name} for k, name in enumerate(_all_names(images))],
    }
    (path := folder / "instances.json").write_text(json.dumps(dataset))
    return path


def _yolo(folder: Path, images: Images) -> Path:
    (folder / "labels").mkdir()
    for image, classes in images.items():
        (folder / "labels" / image).with_suffix(".txt").write_text(
            "".join(f"{k} .5 .5 .1 .1\n" for k in classes)
        )
    (path := folder / "data.yaml").write_text(json.dumps({"train": "images", "names": _all_names(images)}))
    return path


FORMATS: dict[str, Callable[[Path, Images], Path]] = {
    "Label Studio's JSON": _label_studio_json,
    "Label Studio's CSV": _label_studio_csv,
    "CVAT": _cvat,
    "`metadata.jsonl`": _metadata,
    "COCO": _coco,
    "YOLO": _yolo,
}


def _cpu_seconds(path: Path) -> float:
    started = time.process_time()
    read_label_file(path)
    return time.process_time() - started


def _seconds_to_refuse(path: Path) -> float:
    started = time.process_time()
    try:
        read_label_file(path)
    except LabelwiseError as error:
        if "limit" in str(error):
            return time.process_time() - started
    raise RuntimeError(f"{path} was not refused for its size")


def readers(setting: Setting) -> Iterator[Row]:
    sets = {}
    for count in (27_000, 270_000):
        folder = setting.scratch / f"export{count}"
        sets[folder] = {f"photo{row}.jpg": [row % 81, row % 79, row % 7] for row in range(count)}
        (folder / "images").mkdir(parents=True)
        for image in sets[folder]:
            (folder / "images" / image).touch()
    a_label_each = {f"photo{row}.jpg": [row] for row in range(270_000)}
    (too_many := setting.scratch / "too_many").mkdir()
    for name, write in FORMATS.items():
        tenth, whole = (apart(_cpu_seconds, write(folder, images)) for folder, images in sets.items())
        work = f"Reading 270,000 images from {name}"
        yield Row(work, f"{whole:.1f} s", f"a tenth: {tenth:.2f} s", whole / tenth, "×")
        refusal = apart(_seconds_to_refuse, write(too_many, a_label_each))
        yield Row(
            "Refusing them, with a label each",
            f"{refusal:.1f} s",
            f"reading: {whole:.1f} s",
            refusal,
            "s",
        )
