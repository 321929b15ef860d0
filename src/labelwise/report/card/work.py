"""The work that a promise saves: what `predict --precision --recall` would leave to a person."""

import math
import shlex
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelwise.drawing.style import BLUE, GREEN, ORANGE, PURPLE, SMALL_WIDTH, new_figure
from labelwise.report.card.subject import Subject
from labelwise.report.section import Number, Plot, Row, Section, Share, Table, Tile
from labelwise.uncertainty.decisions import ASK, CONFIDENCE, NO, YES

USUAL = 0.9  # The promise by which a model is judged

_CURVE = np.arange(50, 100) / 100
_IN_TABLE = (0.7, 0.8, USUAL, 0.95, 0.99)


@dataclass(frozen=True)
class Work:
    """Shares of the validation split, with its unfamiliar images."""

    accepted: float  # Of the present cells, answered yes
    ruled_out: float  # Of all cells, answered no
    answered: float  # Of all cells, answered yes or no
    unseen_images: float  # With nothing to ask
    questions: float  # An image

    @classmethod
    def of(cls, subject: Subject, precision: float | None, recall: float | None) -> Self:
        decisions, present = subject.decisions(precision, recall), subject.tagging.present
        accepted, asked = (decisions[present] == YES).sum() / max(present.sum(), 1), decisions == ASK
        return cls(
            accepted, (decisions == NO).mean(), 1 - asked.mean(), 1 - asked.any(1).mean(), asked.sum(1).mean()
        )


def shortfalls(subject: Subject, level: float) -> list[str]:
    """Each of the two promises that cannot be made at this level, with the best that can."""
    short = subject.grant(level, level).shortfalls
    return [f"a {each.name} of {math.floor(100 * each.walk.best)} % at most" for each in short]


def section(subject: Subject) -> Section:
    work, labels, usual = Work.of(subject, USUAL, USUAL), len(subject.val.labels), Share(USUAL)
    answer = (
        f"A person is left {work.questions:,.1f} of the {labels:,} yes-or-no questions about an image. That "
        f"is the average, with a precision and recall of {usual} asked for."
    )
    if short := shortfalls(subject, USUAL):
        answer += f" It can promise {' and '.join(short)}, so it asks in place of those answers."
    tiles = [
        Tile("Accepted", "of the true tags need no check", Share(work.accepted)),
        Tile("Answered", "of all questions get a yes or a no", Share(work.answered)),
        Tile("Finished", "of the images need no look at all", Share(work.unseen_images)),
    ]
    paragraphs = [
        f"A promise makes the model answer yes, no or ask. Precision {USUAL} promises that {usual} of its "
        f"yeses are right; recall {USUAL}, that {usual} of the true tags get a yes or an ask. Each holds "
        f"with {Share(CONFIDENCE)} confidence, over all labels together, on images like these. An "
        f"unfamiliar image is asked about in full: here {Share(subject.unfamiliar.mean())} of them, which "
        "the figures include.",
    ]
    run = shlex.quote(str(subject.run.folder))
    command = f"labelwise predict {run} NEW_IMAGES --out tags.csv --precision {USUAL} --recall {USUAL}"
    both = {level: Work.of(subject, level, level) for level in _CURVE.tolist()}
    name, caption = f"work{subject.suffix}", "With the same level promised for precision and for recall."
    return Section(
        "How much work does it save?",
        answer=answer,
        tiles=tiles,
        paragraphs=paragraphs,
        command=command,
        plots=[
            Plot(
                f"work_each{subject.suffix}",
                "What each promise saves by itself. A curve falls to 0 where no promise can be made.",
                _each(subject),
            ),
            Plot(
                name,
                "Both together. Most questions about a rare label are easy, which flatters the upper curve.",
                _both(both),
            ),
        ],
        tables=[Table(name, caption, [_row(subject, level, both[level]) for level in _IN_TABLE])],
        files=[
            Table(f"work_curve{subject.suffix}", caption, [_row(subject, *each) for each in both.items()])
        ],
    )


def _row(subject: Subject, level: float, work: Work) -> Row:
    return {
        "Promise": Share(level),
        "Accepted": Share(work.accepted),
        "Answered": Share(work.answered),
        "Finished": Share(work.unseen_images),
        "Questions per image": Number(work.questions, 1),
        "Can only promise": " and ".join(shortfalls(subject, level)),
    }


def _each(subject: Subject) -> Figure:
    curves = {
        "Precision: true tags that get a yes": (
            BLUE,
            [Work.of(subject, level, None).accepted for level in _CURVE],
        ),
        "Recall: questions that get a no": (
            ORANGE,
            [Work.of(subject, None, level).ruled_out for level in _CURVE],
        ),
    }
    return _figure(curves, "Promise")


def _both(both: dict[float, Work]) -> Figure:
    curves = {
        "Questions that get a yes or a no": (GREEN, [work.answered for work in both.values()]),
        "Images that need no look": (PURPLE, [work.unseen_images for work in both.values()]),
    }
    return _figure(curves, "Promise, for both precision and recall")


def _figure(curves: dict[str, tuple[str, list[float]]], across: str) -> Figure:
    figure, ((axes,),) = new_figure(width=SMALL_WIDTH, row_height=2.6)
    marked = [_CURVE.tolist().index(USUAL)]
    for name, (colour, shares) in curves.items():
        axes.plot(_CURVE, shares, "o-", markevery=marked, color=colour, label=name, clip_on=False)
    axes.set(xlim=(_CURVE[0], 1), ylim=(0, 1), xlabel=across, ylabel="Work saved")
    axes.grid(alpha=0.25, linewidth=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0, symbol=" %"))
    figure.legend(loc="outside upper left")
    return figure
