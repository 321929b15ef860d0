"""Small folders of pictures, files of tags, and what is read from them."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from labelwise.data.label_files.reading import read_label_file


def pictures(*names, **saving):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(list(str(name).encode()))
        Image.fromarray(random.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(name, **saving)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def write_tags(path, decisions):
    """From image → label → yes, no or ask, with the columns of `predict`."""
    rows = [(image, *cell) for image, cells in decisions.items() for cell in cells.items()]
    frame = pd.DataFrame(rows, columns=["image", "label", "decision"])
    frame.insert(2, "probability", frame.decision.map({"yes": 0.9, "ask": 0.5, "no": 0.1}))
    frame.insert(3, "predicted", frame.decision == "yes")
    frame.to_csv(path, index=False)
    return frame


def where(manifest, mask):
    """Each image's labels among the cells of an N × K mask."""
    labels = np.array(manifest.labels, object)
    return {image: set(labels[row]) for image, row in zip(manifest.images.tolist(), mask, strict=True)}


def read(source, value=1, **options):
    manifest = read_label_file(source, **options).manifest
    return where(manifest, manifest.targets == value)
