"""The work that a promise saves: what `predict --precision --recall` leaves to a person."""

import math
import shlex
from collections.abc import Callable
from dataclasses import replace

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelwise.data.table.messages import counted
from labelwise.drawing.style import BLUE, GREEN, ORANGE, PURPLE, SMALL_WIDTH, new_figure
from labelwise.evaluation.work import Work
from labelwise.inference.promises import Promise
from labelwise.report.card.subject import LEVEL, USUAL, Subject
from labelwise.report.section import Number, Plot, Row, Section, Share, Table, Tile
from labelwise.uncertainty.folds import FOLDS

_TITLE = "How much work does it save?"
_CURVE = (0.5, 0.7, 0.8, LEVEL, 0.95, 0.99)  # Few, since each walks every label's thresholds
_IN_TABLE = _CURVE[1:]
_POOLED = replace(USUAL, per_label=False)
_KINDS = {"For each label": USUAL, "For all labels together": _POOLED}
_FEWEST_YESES = 10  # For a label's share of right ones to say anything


def asking(subject: Subject) -> str:
    """A sentence on what a person is left with."""
    work, unfamiliar, labels = subject.work(), subject.val.is_ood, counted(len(subject.val.labels), "label")
    if work.is_finished[~unfamiliar].all():
        return "It asks about no validation image, unless that is unlike its training images."
    questions = f"{work.questions:,.1f}" if work.questions >= 0.1 else "under 0.1"
    return f"For the average image, it asks a person about {questions} of its {labels}."


def section(subject: Subject) -> Section:
    if not len(subject.posthoc.held_out):
        return Section(_TITLE)
    work, unfamiliar, level = subject.work(), int(subject.val.is_ood.sum()), Share(LEVEL)
    answer = (
        f"It answers {Share(1 - work.asked)} of the yes-or-no questions itself. That is with a precision and "
        f"a recall of {level} asked for, for each label."
    )
    tiles = [
        Tile("Accepted", "of the true tags get a yes", Share(work.accepted)),
        Tile("Asked", "of all questions go to a person", Share(work.asked)),
        Tile(
            "Finished", f"of the images leave nothing to ask{_mistakes(work)}", Share(work.is_finished.mean())
        ),
    ]
    pooled = subject.work(_POOLED)
    paragraphs = [
        f"One promise for all labels together would accept {Share(pooled.accepted)} of the true tags and ask "
        f"{Share(pooled.asked)} of the questions. But easy labels then carry the hard ones, and any one "
        f"label may fall far below {level}.",
        f"A promise of {level} still allows mistakes, and nobody is asked about those. An image that is "
        f"unlike the training images is asked about in full: here {unfamiliar:,} of {len(subject.val):,}, "
        "which the figures include. To tag new images in this way, give the run's folder and theirs:",
    ]
    run = shlex.quote(str(subject.run.folder))
    command = f"labelwise predict {run} NEW_IMAGES --out tags.csv --precision {LEVEL} --recall {LEVEL}"
    name = f"work{subject.suffix}"
    caption = "Other levels, with the same one asked of each label's precision and recall."
    note = "The validation images helped to set these thresholds."
    return Section(
        _TITLE,
        answer=answer,
        tiles=tiles,
        paragraphs=paragraphs,
        command=command,
        plots=[
            Plot(
                f"work_each{subject.suffix}",
                "What each promise saves by itself, for each label.",
                _each(subject),
            ),
            Plot(
                name,
                "What is left to ask with both. Most questions about a rare label are an easy no.",
                _both(subject),
            ),
        ],
        tables=[_cost(subject), Table(name, caption, [_row(subject, level) for level in _IN_TABLE], [note])],
        files=[Table(f"work_curve{subject.suffix}", caption, [_row(subject, level) for level in _CURVE])],
    )


def _mistakes(work: Work) -> str:
    if not (finished := int(work.is_finished.sum())):
        return ""
    wrong = f"{work.finished_wrongly:,} ({Share(work.finished_wrongly / finished)})"
    return f". A tag is wrong or missing in {wrong} of those {finished:,}"


def _cost(subject: Subject) -> Table:
    held_out, labels, rate = subject.posthoc.held_out, subject.val.labels, subject.posthoc.false_alarm_rate
    measured: dict[str, Callable[[Promise], Work]] = {
        "Validation images": subject.work,
        "Images that set no threshold": lambda promise: Work.cross_fitted(promise, held_out, labels, rate),
    }
    rows: list[Row] = []
    for images, work_under in measured.items():
        for kind, promise in _KINDS.items():
            work = work_under(promise)
            each = {label: work.of_label(column) for column, label in enumerate(labels)}
            right = {label: its.precision for label, its in each.items() if its.yeses >= _FEWEST_YESES}
            worst = min(right, key=right.__getitem__, default=None)
            rows.append(
                {
                    "Measured on": images,
                    "Promise": kind,
                    "Tags accepted": Share(work.accepted),
                    "Questions asked": Share(work.asked, 1),
                    "Yeses right": Share(work.precision),
                    "True tags not missed": Share(work.recall),
                    "Worst label: Name": worst,
                    "Worst label: Yeses right": Share(None if worst is None else right[worst]),
                }
            )
    caption = (
        f"What a promise of {Share(LEVEL)} for each label costs, beside one for all labels together "
        "(--no-per-label)."
    )
    notes = (
        "The first two rows are what predict answers for the validation images, which helped to set its "
        f"thresholds. For the others, the {len(held_out):,} images that the promises rest on were cut into "
        f"{FOLDS} parts, and each was answered with thresholds set on the rest. With fewer images to set "
        "them, those tend to accept less.",
        f"The worst label is among those with {_FEWEST_YESES} yeses or more.",
    )
    return Table(f"promise_cost{subject.suffix}", caption, rows, notes, [row["Measured on"] for row in rows])


def _row(subject: Subject, level: float) -> Row:
    work, grant = subject.work(promise := Promise(level, level)), subject.grant(promise)
    finished = int(work.is_finished.sum())
    return {
        "Promise": Share(level),
        "Labels to accept": len(grant.scopes["precision"].each),
        "Accepted": Share(work.accepted),
        "Answered": Share(1 - work.asked),
        "Finished": Share(work.is_finished.mean()),
        "Of those, with a mistake": Share(work.finished_wrongly / finished if finished else None),
        "Questions per image": Number(work.questions, 1),
        "Can only promise": " and ".join(
            f"a {each.name} of {math.floor(100 * each.walk.best)} % for the rare labels"
            for each in grant.shortfalls
        ),
    }


def _each(subject: Subject) -> Figure:
    accepted = [subject.work(Promise(level, None)).accepted for level in _CURVE]
    ruled_out = [subject.work(Promise(None, level)).ruled_out for level in _CURVE]
    curves = {
        "Precision: true tags that get a yes": (BLUE, accepted),
        "Recall: questions that get a no": (ORANGE, ruled_out),
    }
    return _figure(curves, "Promise", "Work saved")


def _both(subject: Subject) -> Figure:
    curves = {
        kind: (colour, [subject.work(Promise(level, level, usual.per_label)).asked for level in _CURVE])
        for (kind, usual), colour in zip(_KINDS.items(), (GREEN, PURPLE), strict=True)
    }
    return _figure(curves, "Promise, for both precision and recall", "Questions asked")


def _figure(curves: dict[str, tuple[str, list[float]]], across: str, up: str) -> Figure:
    figure, ((axes,),) = new_figure(width=SMALL_WIDTH, row_height=2.6)
    for name, (colour, shares) in curves.items():
        axes.plot(_CURVE, shares, "o-", color=colour, label=name, clip_on=False)
    axes.set(xlim=(_CURVE[0], 1), ylim=(0, None), xlabel=across, ylabel=up)
    axes.grid(alpha=0.25, linewidth=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, symbol=" %"))
    figure.legend(loc="outside upper left")
    return figure
