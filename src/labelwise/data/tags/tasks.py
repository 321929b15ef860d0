"""The tags in the Label Studio tasks that `inference/label_studio_tasks.py` writes, one task a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from labelwise import atomic
from labelwise.data.tags.stretch import ANSWERED, ASK, NO, YES, Tags

_STRETCH_BYTES = 2**16


def read_tasks(file: Path, config: Path) -> Iterator[Tags]:
    """Only the labelling interface, `config`, lists every label. Tasks hold no probabilities."""
    with atomic.named_damage(config, ElementTree.ParseError, KeyError):
        choices = list(ElementTree.parse(config).iter("Choice"))
        labels = [choice.attrib["value"] for choice in choices]
    paths = tuple(filter(None, (choice.get("hint") for choice in choices)))
    with file.open(encoding="utf-8") as opened:
        while lines := opened.readlines(_STRETCH_BYTES):
            tasks = [json.loads(text) for line in lines if (text := line.strip("[],\n"))]
            try:
                images = [unquote(task["data"]["image"].split("?d=", 1)[1]) for task in tasks]
                decision = np.array([_decisions(task, labels) for task in tasks], np.int8)
                named = [task["data"].get(ANSWERED, ()) for task in tasks]
                answered = np.array([label in each for each in named for label in labels], bool)
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError("it holds other things than tasks with predictions") from error
            image_of, label_of = np.indices((len(images), len(labels))).reshape(2, -1)
            probability = np.zeros(decision.size, np.float32)
            yield Tags(images, labels, image_of, label_of, decision.ravel(), probability, answered, paths)


def _decisions(task: dict[str, Any], labels: list[str]) -> list[int]:
    """What is ticked is yes, and the note names what is asked."""
    note, answered = (
        task["data"]["note"].replace(" that is not answered,", ","),
        task["data"].get(ANSWERED, ()),
    )
    ticked = {label for region in task["predictions"][0]["result"] for label in region["value"]["choices"]}
    if note == "Check: every label, since this image is unfamiliar":
        return [YES if label in ticked else NO if label in answered else ASK for label in labels]
    is_named = note.startswith("Check: ") and note != "Check: every label, since nothing is promised"
    named, decisions = f"{note.removeprefix('Check: ')}, " * is_named, []
    for label in labels:  # The note has their order, and a name may hold a comma.
        is_asked = label not in ticked and named.startswith(f"{label}, ")
        named = named[len(label) + 2 :] if is_asked else named
        decisions.append(YES if label in ticked else ASK if is_asked else NO)
    return decisions
