"""`labelwise review`: one page of the predictions, annotations and images to doubt."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labelwise import atomic, console
from labelwise.data.cache import key_of
from labelwise.data.manifest import UNKNOWN, Manifest
from labelwise.data.table import LabelTable
from labelwise.errors import LabelwiseError
from labelwise.inference.image_files import ImageFiles, is_table, read_listed_images
from labelwise.inference.result import NO_BETA
from labelwise.review import download, page, ranking
from labelwise.review.annotations import given_table, run_tables
from labelwise.review.evidence import Evidence, absolute_paths
from labelwise.review.judge import Judge
from labelwise.review.lists import card_lists
from labelwise.runs.folder import RunFolder

MOST_CARDS = 5_000


@dataclass(frozen=True)
class Summary:
    images: int
    skipped: int
    cards: dict[str, int]  # By the title of their list


def review(
    run_path: Path, images: Sequence[Path], out: Path, *, top: int = 200, overwrite: bool = False
) -> Summary:
    if out.suffix.lower() not in (".html", ".htm"):
        raise LabelwiseError(f"{out} does not end in .html. Choose a name that does.")
    if not 1 <= top <= MOST_CARDS:
        raise LabelwiseError(f"--top lies between 1 and {MOST_CARDS:,}; got {top}.")
    atomic.refuse_overwrite(out, overwrite)
    judge = Judge(RunFolder.finished(run_path))
    # Opened first, so that a place that cannot be written is known before the work is done.
    with atomic.replacing(out) as partial:
        partial.touch()
        evidence, tables, skipped = _given_images(judge, images) if images else (*_own_images(judge), 0)
        fixes = ranking.likely_errors(evidence.probability, evidence.calibrated, evidence.targets, top)
        lists = card_lists(evidence, fixes, top, judge.false_alarm_rate)
        notes = [*judge.notes, *([NO_BETA] if np.isnan(evidence.a[:, 0]).any() else [])]
        folder = judge.run.path.resolve()
        html = page.render(
            folder.name, key_of(str(folder)), evidence, lists, _downloads(evidence, tables, fixes), notes
        )
        partial.write_text(html, encoding="utf-8", errors="backslashreplace", newline="\n")
    for note in notes:
        console.note(note)
    return Summary(len(evidence), skipped, {cards.title: cards.count for cards in lists})


def _own_images(judge: Judge) -> tuple[Evidence, list[LabelTable]]:
    """The run's splits, with their labels as the run's tables have them now."""
    held_out = {
        split: judge.stored_images(split)
        for split in ("val", "test")
        if judge.run.split_path(split).is_file()
    }
    try:
        tables = run_tables(judge.config, judge.labels)
    except LabelwiseError as error:
        console.warn(f"{error} The page uses the labels that the run stored, and offers them as a new table.")
        tables = {}
    targets = (
        tables["train"].targets_for(absolute_paths(judge.train.manifest)) if tables else judge.train.targets
    )
    if (targets == UNKNOWN).all():
        console.warn(
            "The run's table no longer leads to its images, so the page uses the labels that the run stored."
        )
        tables, targets = {}, judge.train.targets
    for split, evidence in held_out.items() if tables else ():
        held_out[split] = replace(
            evidence, targets=tables.get(split, tables["train"]).targets_for(evidence.paths)
        )
    own = {annotations.table.sheet.path: annotations.table for annotations in tables.values()}
    return Evidence.joined([judge.training_images(targets), *held_out.values()]), list(own.values())


def _given_images(judge: Judge, images: Sequence[Path]) -> tuple[Evidence, list[LabelTable], int]:
    manifests, tables = [], []
    for path in dict.fromkeys(filter(is_table, images)):
        listed = read_listed_images(path, judge.run)
        annotations = given_table(path, listed.root, _training_table(judge), judge.labels)
        manifests.append(
            annotations.manifest if annotations else Manifest.of(listed.root, listed.images, judge.labels)
        )
        tables += [annotations.table] if annotations else []
    if others := [path for path in images if not is_table(path)]:
        files = dict.fromkeys(str(file.path) for file in ImageFiles(others))
        manifests.append(Manifest.of(Path(), list(files), judge.labels))
    evidence = judge.given_images(manifests)
    if not len(evidence):
        raise LabelwiseError("No image could be read, so there is nothing to review.")
    return evidence, tables, sum(map(len, manifests)) - len(evidence)


def _training_table(judge: Judge) -> LabelTable | None:
    with suppress(LabelwiseError, KeyError):
        return run_tables(judge.config, judge.labels)["train"].table
    return None


def _downloads(
    evidence: Evidence, tables: list[LabelTable], fixes: list[ranking.Fix]
) -> list[download.Download]:
    if not tables:
        return [download.fresh_table(evidence, fixes)] if (evidence.targets != UNKNOWN).any() else []
    paths = [table.sheet.path.absolute() for table in tables]
    shared = Counter(path.stem for path in paths)
    stems = [path.stem if shared[path.stem] == 1 else f"{path.parent.name}-{path.stem}" for path in paths]
    return [
        download.own_table(table, stem, evidence, fixes) for table, stem in zip(tables, stems, strict=True)
    ]
