"""`labelwise audit`: a random sample of a batch's tags for a person to answer, and what the answers show."""

import shlex
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from labelwise import atomic, claims, console
from labelwise.audit.bounds import CONFIDENCE
from labelwise.audit.findings import UNDECIDED, Finding, in_words, strata_of
from labelwise.audit.questions import (
    BLANK,
    HOW_TO_ANSWER,
    NO_ROW,
    Answers,
    Values,
    holds_answers,
    write_questions,
)
from labelwise.audit.sample import DEFAULT_COUNT, Batch, Sample
from labelwise.data.manifest import ABSENT, UNKNOWN
from labelwise.data.table.messages import counted
from labelwise.data.tags.files import read_tags, tag_files
from labelwise.errors import LabelwiseError


def draw(tags: Path, out: Path, answers: Path | None, count: int | None, seed: int, overwrite: bool) -> str:
    """Write a sample, with the `answers` to a smaller one filled in."""
    if out.suffix.lower() != ".csv":
        raise LabelwiseError(f"The sample is a CSV file, so end the name {out} in .csv.")
    inputs = [*tag_files(tags), *filter(None, [answers])]
    claims.refuse_inputs([out], inputs)
    if holds_answers(out):
        raise LabelwiseError(
            f"{out} exists and holds answers, so it is never written over. Choose another name, or to see "
            "what they show, pass it as --answers and leave out --out."
        )
    with claims.claimed_file(out, inputs, overwrite=overwrite) as table:
        sample, values = _sample(tags, answers, count, seed)
        write_questions(table, sample, values)
    asked = f"{counted(len(sample), 'question')} about {counted(len(sample.labels), 'label')}"
    known = f" {answers} answered {(values > BLANK).sum():,} of them." if answers else ""
    return (
        f"Wrote {out}: {asked}.{known}\n"
        f"Under value, write {HOW_TO_ANSWER}. Do not look at the tags first.\n"
        f"Then leave {tags} as it is, and run: {_command(tags, out, seed)}"
    )


def measure(
    tags: Path, answers: Path, count: int | None, seed: int, precision: float, recall: float, as_json: bool
) -> str:
    """`precision` and `recall` are the levels that the verdicts go by."""
    sample, values = _sample(tags, answers, count, seed)
    findings = {
        label: Finding.of(strata, precision, recall) for label, strata in strata_of(sample, values).items()
    }
    images, answered = int(sample.sizes[0].sum()), [found for found in findings.values() if found.answered]
    _warn_of_gaps(sample, values, answers, tags)
    if as_json:
        labels = {label: asdict(found) for label, found in findings.items()}
        levels = {"precision": precision, "recall": recall}
        return atomic.to_json(
            {"images": images, "confidence": CONFIDENCE, "levels": levels, "labels": labels}
        )
    given = sum(found.answered for found in answered)
    lines = [f"{tags}: {counted(images, 'image')}, {counted(given, 'answer')}.", ""]
    if not answered:
        return lines[0]
    lines += in_words(findings, precision, recall)
    undecided = [found for found in answered if UNDECIDED in (found.precision_verdict, found.recall_verdict)]
    if any(found.drawn < images for found in undecided):
        more = f"--count {min(3 * int(sample.turn.max()), images)} --out more.csv"
        lines += [
            f'"{UNDECIDED.capitalize()}" means that the range is too wide. It takes many answers to rule out '
            "a few misses among many images.",
            f"For a larger sample that keeps your answers: {_command(tags, answers, seed)} {more}",
        ]
    return "\n".join(lines)


def _sample(tags: Path, answers: Path | None, count: int | None, seed: int) -> tuple[Sample, Values]:
    given = Answers.read(answers) if answers else None
    batch = Batch.surveyed(partial(read_tags, tags), tags)
    if given:
        sample, values = given.lined_up(batch, count, seed, tags)
    else:
        sample = batch.draw(count or DEFAULT_COUNT, seed)
        values = np.full(len(sample), BLANK, np.int8)
    # Such rows have one lot, so they would be drawn together and pass for two answers.
    if (most := Counter(sample.questions).most_common(1)[0])[1] > 1:
        raise LabelwiseError(f"{tags} has {most[0][0]} more than once. Tag each image once, and audit that.")
    return sample, values


def _warn_of_gaps(sample: Sample, values: Values, answers: Path, tags: Path) -> None:
    """A label with no answer at all was left out on purpose."""
    begun = values[np.isin(sample.label_of, sample.label_of[values >= ABSENT])]
    if not len(begun):
        console.warn(f"{answers} has no answers yet. Under value, write {HOW_TO_ANSWER}.")
    if skipped := int(np.isin(begun, [BLANK, UNKNOWN]).sum()):
        zeros = " A blank is not a no: write 0 for that." * (ABSENT not in begun)
        console.warn(
            f"{answers} has {counted(skipped, 'row')} with a blank or a ?. "
            f"Each could be 1 or 0, so it widens its label's ranges.{zeros}"
        )
    if gone := int((begun == NO_ROW).sum()):
        console.warn(
            f"{answers} lacks {counted(gone, 'row')} of the sample. Each widens its label's ranges. If you "
            f"deleted none, give the --count that it was drawn with, and {tags} as it was then."
        )


def _command(tags: Path, answers: Path, seed: int) -> str:
    seeded = ["--seed", str(seed)] * bool(seed)
    return shlex.join(["labelwise", "audit", str(tags), "--answers", str(answers), *seeded])
