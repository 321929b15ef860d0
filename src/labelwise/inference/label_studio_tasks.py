"""Results as Label Studio's pre-annotations: https://labelstud.io/guide/predictions."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from labelwise.inference.result import Result

TASKS_SUFFIX = ".json"

# The reader of exports knows these names, even in the flat formats that do not say what is a label.
_IMAGE, _CHOICES, _NOTE = "image", "labels", "note"


def config_path(tasks: Path) -> Path:
    return tasks.with_suffix(".config.xml")


def labelling_config(labels: Sequence[str]) -> str:
    """The interface that the tasks refer to."""
    view = Element("View")
    SubElement(view, "Image", name=_IMAGE, value=f"${_IMAGE}")
    SubElement(view, "Header", value=f"${_NOTE}")
    choices = SubElement(view, "Choices", name=_CHOICES, toName=_IMAGE, choice="multiple", showInline="true")
    for label in labels:
        SubElement(choices, "Choice", value=label)
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def write_tasks(path: Path, results: Iterable[Result]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number, task in enumerate(chain.from_iterable(map(_tasks, results))):
            file.write((",\n" if number else "[\n") + json.dumps(task, ensure_ascii=False))
        file.write("\n]\n")


def _tasks(result: Result) -> Iterator[dict[str, Any]]:
    """What is yes is ticked, and what is asked is named. With no promise, `predicted` is ticked.

    A task's score is the share of its labels that need no look, so the most work sorts first.
    """
    if result.decision is None:
        ticked, asked = result.predicted & ~result.is_ood[:, None], np.ones_like(result.predicted)
    else:
        ticked, asked = result.decision == "yes", result.decision == "ask"
    for row, source in enumerate(result.sources or ()):
        assert isinstance(source, Path)
        note = ", ".join(compress(result.labels, asked[row]))
        if result.is_ood[row]:
            note = "every label, since this image is unfamiliar"
        elif result.decision is None:
            note = "every label, since nothing is promised"
        choices = list(compress(result.labels, ticked[row]))
        region = {"from_name": _CHOICES, "to_name": _IMAGE, "type": "choices", "value": {"choices": choices}}
        address = "/data/local-files/?d=" + quote(os.fsencode(Path(os.path.abspath(source)).as_posix()))  # noqa: PTH100 - links stay
        yield {
            "data": {_IMAGE: address, _NOTE: f"Check: {note}" if note else "Nothing to check"},
            "predictions": [
                {
                    "model_version": "labelwise",
                    "score": round(1 - float(asked[row].mean()), 6),
                    "result": [region] if choices else [],
                }
            ],
        }
