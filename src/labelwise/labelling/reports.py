"""What the page is told of the labels, the history and the final tags, as plain values."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from labelwise.data.manifest import ABSENT, BY_MODEL, PRESENT, UNKNOWN, Manifest
from labelwise.labelling.answers import UNSURE, Answers
from labelwise.labelling.asking import Question
from labelwise.labelling.batch import Batch
from labelwise.labelling.history import History
from labelwise.labelling.images import Images
from labelwise.labelling.judge import Judgement

Json = dict[str, Any]

_SHOWN = 8  # Of a step's images and labels


def of_question(question: Question, images: Images) -> Json:
    likely = question.likely
    return {
        "kind": question.kind,
        "purpose": question.purpose,
        "validation": question.is_blind,
        "labels": question.labels,
        "images": [
            {"id": row, "name": images.names[row], "likely": None if likely is None else row in likely}
            for row in question.rows
        ],
    }


def of_labels(
    answers: Answers, images: Images, words: dict[str, str], judgement: Judgement | None, batch: Batch | None
) -> list[Json]:
    counts = (answers.count(code).tolist() for code in (PRESENT, ABSENT, UNSURE))
    labels = {
        name: {"name": name, "words": words.get(name, ""), "yes": yes, "no": no, "unsure": unsure}
        | dict.fromkeys(("verdict", "more", "too_rare", "ap", "batch"))
        for name, yes, no, unsure in zip(answers.labels, *counts, strict=True)
    }
    for name, it in judgement.standings.items() if judgement else ():
        if name in labels and (labels[name]["yes"] or labels[name]["no"]):  # Or it is new, with an old name.
            labels[name] |= {
                "verdict": it.verdict.word,
                "more": it.more,
                "too_rare": it.is_too_rare,
                "ap": it.ap,
            }
    for name, (audit, asks) in batch.left(answers, ~images.broken).items() if batch else ():
        finding = batch.findings.get(name) if batch else None
        labels[name]["batch"] = {"audit_left": audit, "asks_left": asks, "audit": finding and asdict(finding)}
    return list(labels.values())


def of_step(history: History, number: int, answers: Answers, images: Images) -> Json:
    step = history.steps[number]
    rows = rows_of(history, number, answers, images)
    labels = list(dict.fromkeys(label for _, label, _ in step.answers))
    return step.model_dump(include={"time", "added", "removed", "renamed", "words", "outside"}) | {
        "number": number,
        "undone": number in history.undone,
        "can_turn": history.can_turn(number),
        "values": Counter(value or "cleared" for _, _, value in step.answers),
        "labels": labels[:_SHOWN],
        "label_count": len(labels),
        "images": [{"id": row, "name": images.names[row]} for row in rows[:_SHOWN]],
        "image_count": len(rows),
    }


def rows_of(history: History, number: int, answers: Answers, images: Images) -> list[int]:
    """The images that a step answered for."""
    rows = (answers.rows.get(name, len(images)) for name, _, _ in history.steps[number].answers)
    return [row for row in dict.fromkeys(rows) if row < len(images)]


def of_final_tags(tags: Manifest) -> Json:
    is_models, is_present = tags.all_origins() == BY_MODEL, tags.targets == PRESENT
    return {
        "images": len(tags),
        "yours": int(np.sum(is_present & ~is_models)),
        "models": int(np.sum(is_present & is_models)),
        "open": int(np.sum(tags.targets == UNKNOWN)),
    }
