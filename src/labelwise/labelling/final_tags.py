"""The tags of the whole folder: the user's answers, and a model's decisions for the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwise.audit.findings import MISSES
from labelwise.data.manifest import ABSENT, ASKED, BY_MODEL, GIVEN, PRESENT, UNKNOWN, Manifest
from labelwise.data.tags.stretch import NO, YES
from labelwise.features.outputs import predict_splits
from labelwise.inference.verdicts import ACCEPT
from labelwise.labelling.answers import Answers
from labelwise.labelling.batch import Batch
from labelwise.labelling.images import Images
from labelwise.labelling.judge import PROMISE
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model


@dataclass(frozen=True, eq=False)
class Decisions:
    """A model's, for every image of the app. Each matrix holds present, absent or unknown."""

    labels: tuple[str, ...]
    verdicts: list[str]
    sure: NDArray[np.int8]  # No label is present here unless it is accepted.
    guessed: NDArray[np.int8]

    @classmethod
    def of_run(cls, run: RunFolder, images: Images) -> Self:
        """What `predict` would say under the app's promise."""
        (classifier, posthoc), rows = load_model(run.path), np.flatnonzero(~images.broken)
        folder, is_frozen = {"": images.manifest.take(rows)}, run.settings().recipe.frozen
        columns = posthoc.assess(
            predict_splits(classifier, folder, images.runtime, frozen=is_frozen)[""].outputs
        )
        grant = PROMISE.granted(posthoc.held_out, classifier.labels, posthoc.false_alarm_rate)
        sure, guessed = np.full((2, len(images), len(classifier.labels)), UNKNOWN, np.int8)
        sure[rows] = grant.decide(columns["calibrated"], columns["is_ood"]).numpy()
        guessed[rows] = np.where(sure[rows] == UNKNOWN, columns["predicted"].numpy(), sure[rows])
        return cls(tuple(classifier.labels), [it.word for it in grant.verdicts.values()], sure, guessed)

    @classmethod
    def of_batch(cls, batch: Batch, answers: Answers) -> Self:
        """Its own yeses and noes. The audit says which labels are accepted, and whose noes are not kept."""
        batch.audit(answers)
        findings = [batch.findings.get(answers.name_now(label)) for label in batch.labels]
        verdicts = [it.precision_verdict if it else "" for it in findings]
        misses = np.array([bool(it and it.recall_verdict == MISSES) for it in findings])
        cases = [batch.decisions == YES, (batch.decisions == NO) & ~misses]
        guessed = np.select(cases, [PRESENT, ABSENT], UNKNOWN)
        sure = np.where((guessed == PRESENT) & (np.array(verdicts) != ACCEPT), UNKNOWN, guessed)
        return cls(batch.labels, verdicts, sure.astype(np.int8), guessed.astype(np.int8))

    def under(self, answers: Answers, images: Images, *, with_guesses: bool) -> Manifest:
        """The final tags, which say for each cell who decided it."""
        count = len(images)
        decided = np.full((count, len(answers.labels)), UNKNOWN, np.int8)
        now = np.array([answers.name_now(it) or answers.merged.get(it, "") for it in self.labels])
        for column, label in enumerate(answers.labels):
            # The model's labels that have since been merged into one count as their answers do.
            if (parts := (self.guessed if with_guesses else self.sure)[:, now == label]).size:
                either, neither = (parts == PRESENT).any(1), (parts == ABSENT).all(1)
                decided[:, column] = np.select([either, neither], [PRESENT, ABSENT], UNKNOWN)
        cells = answers.cells[:count]
        targets = np.where(cells == UNKNOWN, decided, np.maximum(cells, UNKNOWN))
        cases = [cells == UNKNOWN, answers.at_random[:count]]
        origins = np.select(cases, [BY_MODEL, GIVEN], ASKED).astype(np.int8)
        tags = replace(images.manifest, labels=answers.labels, targets=targets, origins=origins)
        return tags.take(~images.broken)
