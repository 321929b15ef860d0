"""Tiny data sets in the official layouts. Each builder writes under `root` and returns `root`.

`images` is the count for each split. Image `row` of a split shows the labels `label_columns(row, K)`.
"""

import io
import json
import tarfile
import zlib

import numpy as np
from PIL import Image

from labelwise.data.ood_sets import IMAGENET22K_CLASSES
from labelwise.data.voc import LABELS as VOC_LABELS

COCO_CATEGORIES = {1: "person", 3: "car", 13: "stop sign", 90: "toothbrush"}
NUSWIDE_CONCEPTS = ("airport", "animal", "lake", "sky")


def label_columns(row, labels):
    return sorted({row % labels, (row // 2 + 1) % labels})


def expected_targets(images, labels):
    return np.array(
        [[int(column in label_columns(row, labels)) for column in range(labels)] for row in range(images)]
    )


def jpeg(name):
    """A small picture of its own for each name."""
    colours = np.random.default_rng(zlib.crc32(name.encode())).integers(256, size=(4, 5, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(colours).resize((40, 32)).save(file, "JPEG")
    return file.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_images(folder, names):
    for name in names:
        write(folder / name, jpeg(f"{folder.name}/{name}"))


def write_tar(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def voc_xml(*objects):
    return f"<annotation>{''.join(f'<object>{thing}</object>' for thing in objects)}</annotation>"


def voc(root, images=6, year=2012, test=True):
    """`root` is VOCdevkit. As in the real thing, only 2007's test split has labels."""
    folder = root / f"VOC{year}"
    for split in ("train", "val", "test") if test else ("train", "val"):
        ids = [f"{split}_{row:06}" for row in range(images)]
        write(folder / "ImageSets" / "Main" / f"{split}.txt", "".join(f"{name}\n" for name in ids))
        write_images(folder / "JPEGImages", [f"{name}.jpg" for name in ids])
        for row, name in enumerate(ids if split != "test" or year == 2007 else []):
            names = [VOC_LABELS[column] for column in label_columns(row, len(VOC_LABELS))]
            objects = [f"<name>{label}</name><difficult>0</difficult>" for label in names]
            write(folder / "Annotations" / f"{name}.xml", voc_xml(*objects))
    return root


def coco(root, images=6, year=2014, test=True):
    ids = list(COCO_CATEGORIES)
    categories = [{"id": number, "name": name} for number, name in reversed(COCO_CATEGORIES.items())]
    for split in ("train", "val", "test") if test else ("train", "val"):
        names = [f"COCO_{split}{year}_{row:012}.jpg" for row in range(images)]
        write_images(root / f"{split}{year}", names)
        listed = [{"id": 7 * row + 9, "file_name": name} for row, name in enumerate(names)]
        content = {"images": listed[::-1], "categories": categories}
        if split == "test":
            write(root / "annotations" / f"image_info_test{year}.json", json.dumps(content))
            continue
        pairs = [
            (7 * row + 9, ids[column]) for row in range(images) for column in label_columns(row, len(ids))
        ]
        content["annotations"] = [
            {
                "segmentation": [[1.5, 2, 9, 2, 9, 8.25]],
                "id": number,
                "image_id": image,
                "category_id": category,
            }
            for number, (image, category) in enumerate(pairs)
        ]
        write(root / "annotations" / f"instances_{split}{year}.json", json.dumps(content))
    return root


def nuswide(root, images=6):
    """With backslashes and CRLF. The test list is twice as long; each ends in an unlabelled image."""

    def lines(path, items):
        write(root / path, "".join(f"{item}\r\n" for item in items))

    lines("ConceptsList/Concepts81.txt", NUSWIDE_CONCEPTS)
    for split, count in {"Train": images, "Test": 2 * images}.items():
        names = [f"{('actor', 'zoos')[row % 2]}/{row:04}_{split}.jpg" for row in range(count + 1)]
        write_images(root / "Flickr", names)
        lines(f"ImageList/{split}Imagelist.txt", [name.replace("/", "\\") for name in names])
        for concept, cells in zip(
            NUSWIDE_CONCEPTS, expected_targets(count, len(NUSWIDE_CONCEPTS)).T, strict=True
        ):
            lines(f"Groundtruth/TrainTestLabels/Labels_{concept}_{split}.txt", [*cells, 0])
    return root


def imagenet22k(root, images=1, classes=IMAGENET22K_CLASSES):
    """`images` for each class, with the classes as folders and as tar files by turns."""
    for number, name in enumerate(classes):
        names = [f"{name}_{row}.JPEG" for row in range(images)]
        if number % 2:
            write_tar(root / f"{name}.tar", {image: jpeg(image) for image in names})
        else:
            write_images(root / name, names)
    return root


def class_folders(root, images=6, classes=("cat", "dog")):
    """`images` for each class."""
    for name in classes:
        write_images(root / name, [f"{row:03}.jpg" for row in range(images)])
    return root
