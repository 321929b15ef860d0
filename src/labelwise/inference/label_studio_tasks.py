"""Results as Label Studio's pre-annotations: https://labelstud.io/guide/predictions.

It serves a file only from a source storage, which must lie below its document root and not at it. So an
image's address begins with the name of the images' folder.
"""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from labelwise.data.keywords import paths_by_label
from labelwise.data.tags.stretch import ANSWERED
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles
from labelwise.model.assessment import Assessment

TASKS_SUFFIX = ".json"

# The reader of exports knows these names, even in the flat formats that do not say what is a label.
_IMAGE, _CHOICES, _NOTE = "image", "labels", "note"


def config_path(tasks: Path) -> Path:
    return tasks.with_suffix(".config.xml")


def labelling_config(labels: Sequence[str], keyword_paths: Sequence[str] = ()) -> str:
    """The interface that the tasks refer to."""
    view = Element("View")
    SubElement(view, "Image", name=_IMAGE, value=f"${_IMAGE}")
    SubElement(view, "Header", value=f"${_NOTE}")
    choices = SubElement(view, "Choices", name=_CHOICES, toName=_IMAGE, choice="multiple", showInline="true")
    paths = paths_by_label(labels, keyword_paths)
    for label in labels:
        SubElement(choices, "Choice", {"value": label} | ({"hint": paths[label]} if label in paths else {}))
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def served_folder(files: ImageFiles) -> Path:
    """The folder that Label Studio's users will be able to read."""
    folder = files.common_folder()
    if folder is None or folder == folder.parent or Path.home().is_relative_to(folder):
        raise LabelwiseError(
            f"To show these images, Label Studio would have to serve all of {folder or 'several drives'}. "
            "Put them, or links to them, in a folder of their own."
        )
    return folder


def steps(tasks: Path, config: Path, folder: Path) -> str:
    """From the tasks to a trained model. The document root holds one link, so nothing else can be served."""
    return (
        "To answer them in Label Studio:\n"
        f"  1. Link the images into an empty folder ROOT: ln -s {shlex.quote(str(folder))} ROOT/\n"
        "  2. Start it with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
        "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT=ROOT, as an absolute path.\n"
        f"  3. Make {config} a new project's labeling interface.\n"
        f"  4. Give it a Local Files source storage at ROOT/{folder.name}. Save that, and do not sync.\n"
        f"  5. Import {tasks}. Later, train on the export with {shlex.quote(f'data.root={folder.parent}')}."
    )


def write_tasks(folder: Path, path: Path, results: Iterable[Assessment]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number, task in enumerate(task for result in results for task in _tasks(result, folder)):
            file.write((",\n" if number else "[\n") + json.dumps(task, ensure_ascii=False))
        file.write("\n]\n")


def _tasks(result: Assessment, folder: Path) -> Iterator[dict[str, Any]]:
    """What is predicted of a familiar image is ticked, and what is asked is named.

    A task's score is the share of its labels that need no look, so the most work sorts first.
    """
    answered = result.columns.get(ANSWERED, np.zeros_like(result.predicted))
    ticked = result.predicted & (~result.is_ood[:, None] | answered)
    asked = ~answered if result.decision is None else result.decision == "ask"
    for row, source in enumerate(result.sources or ()):
        assert isinstance(source, Path)
        note = ", ".join(compress(result.labels, asked[row]))
        known = {ANSWERED: list(compress(result.labels, answered[row]))} if answered[row].any() else {}
        every = f"every label{' that is not answered' * bool(known)}, since"
        if result.is_ood[row] and not answered[row].all():
            note = f"{every} this image is unfamiliar"
        elif result.decision is None and note:
            note = f"{every} nothing is promised"
        choices = list(compress(result.labels, ticked[row]))
        region = {"from_name": _CHOICES, "to_name": _IMAGE, "type": "choices", "value": {"choices": choices}}
        served = Path(os.path.abspath(source)).relative_to(folder.parent)  # noqa: PTH100 - links stay
        address = "/data/local-files/?d=" + quote(os.fsencode(served.as_posix()))
        yield {
            "data": {_IMAGE: address, _NOTE: f"Check: {note}" if note else "Nothing to check"} | known,
            "predictions": [
                {
                    "model_version": "labelwise",
                    "score": round(1 - float(asked[row].mean()), 6),
                    "result": [region] if choices else [],
                }
            ],
        }
