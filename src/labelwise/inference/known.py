"""What goes into a file of results beside the model's word: a person's answers, and keywords' paths."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from labelwise import console
from labelwise.convert.answers import Answers
from labelwise.data.keywords import paths_by_label
from labelwise.data.manifest import PRESENT, UNKNOWN, Manifest
from labelwise.data.table.label_file import LabelFile
from labelwise.data.tags.stretch import ANSWERED, DECISIONS
from labelwise.inference.batch_check import Counts, counts_of
from labelwise.inference.image_files import ImageFiles
from labelwise.model.assessment import DECISION, Assessment

_FINAL, _CHANGED = "with answers: ", ("tags", "settled", *DECISIONS)


@dataclass(frozen=True)
class Known:
    answers: Answers | None = None
    keyword_paths: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        given: list[LabelFile] | None,
        keyword_paths: tuple[str, ...],
        files: ImageFiles,
        labels: tuple[str, ...],
    ) -> Self:
        paths = tuple(paths_by_label(labels, keyword_paths).values())
        if given is None:
            return cls(None, paths)
        answers = Answers.of(given, Manifest.of(Path(), [str(file.path) for file in files], labels))
        console.note(f"Answered already, and not asked again: {answers}.")
        return cls(answers, paths)

    @property
    def stamps(self) -> list[object]:
        """What shards that are done must have been made with."""
        digest = hashlib.sha256(repr(self.keyword_paths).encode())
        for path, cells in sorted(self.answers.cells.items()) if self.answers else ():
            digest.update(path.encode(errors="surrogateescape") + cells.tobytes())
        return [[bool(self.answers), digest.hexdigest()]] if self.answers or self.keyword_paths else []

    def counts_of(self, final: Assessment) -> Counts:
        """To keep beside the model's own counts, by which the batch is judged."""
        counts = counts_of(final) if self.answers else Counts()
        return Counts({_FINAL + name: counts[name] for name in _CHANGED if counts[name]})

    def as_written(self, counts: Counts) -> Counts:
        final = {name: counts[_FINAL + name] for name in _CHANGED} if self.answers else {}
        return Counts(dict(counts) | final)

    def laid_over(self, result: Assessment) -> Assessment:
        """An answer takes the place of the decision. The probabilities stay the model's."""
        result = replace(result, manifest=replace(result.manifest, keyword_paths=self.keyword_paths))
        if not self.answers:
            return result
        cells = self.answers.about(list(map(str, result.sources or ())), len(result.labels))
        is_answered, is_present = cells != UNKNOWN, cells == PRESENT
        columns = {ANSWERED: is_answered, "predicted": np.where(is_answered, is_present, result.predicted)}
        if result.decision is not None:
            columns[DECISION] = np.where(is_answered, np.where(is_present, "yes", "no"), result.decision)
        return result.with_columns(**columns)
