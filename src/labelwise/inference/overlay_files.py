"""`predict --heatmaps`: a picture for each predicted label of each image."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from labelwise import atomic
from labelwise.drawing.heat import OVERLAY_PIXELS, overlay
from labelwise.errors import LabelwiseError
from labelwise.inference.result import Result
from labelwise.runs.predictions import Floats

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')  # On any system
_MOST_BYTES = 80  # Of an image's or a label's part of a file name


def refuse_taken(folder: Path, overwrite: bool) -> None:
    if folder.is_file():
        raise LabelwiseError(f"{folder} is a file. Name a folder for the heat maps.")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise LabelwiseError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")


@dataclass
class OverlayFiles:
    """They are named `IMAGE.LABEL.png`, with a number added where two names would be the same."""

    folder: Path
    _names: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return self._names.total()

    def write(self, result: Result, maps: Floats) -> None:
        for row in np.flatnonzero(result.predicted.any(1)).tolist():
            picture = result.picture(row, OVERLAY_PIXELS)
            for label in np.flatnonzero(result.predicted[row]):
                with atomic.replacing(self._new_path(result.images[row], result.labels[label])) as partial:
                    overlay(picture, maps[row, label]).save(partial)

    def _new_path(self, image: str, label: str) -> Path:
        name = f"{_safe(Path(image).stem)}.{_safe(label)}"
        self._names[name.casefold()] += 1
        count = self._names[name.casefold()]
        return self.folder / (f"{name}.png" if count == 1 else f"{name}.{count}.png")


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).encode()[:_MOST_BYTES].decode(errors="ignore")
