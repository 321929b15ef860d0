"""Whether more labelled images would help, and for which labels."""

import numpy as np
from matplotlib.figure import Figure

from labelwise.data.table.messages import counted
from labelwise.drawing.style import BLACK, BLUE, ORANGE, SMALL_WIDTH, new_figure
from labelwise.errors import listed
from labelwise.evaluation.learning_curve import MOST_IMAGES, PARTS, LearningCurve
from labelwise.inference.verdicts import TOO_FEW
from labelwise.metrics.ranking import defined_mean, row_average_precision
from labelwise.report.card.subject import Subject
from labelwise.report.section import Number, Plot, Row, Section, Table

_TITLE = "Would more labels help?"
_LEAST_IMAGES = 4 * PARTS[0]
WORTHWHILE, _LEAST_SHOWN = 0.02, 0.001  # Gains in AP
_NAMED = 8

_METHOD = (
    "The score is mAP: the mean over the labels of average precision (AP), which is 1 when every image with "
    "a label ranks above every image without. For the curve, {classifier} was trained anew on ever more "
    "images. Each label is expected to gain as the labels with about as many examples did. Trust the order "
    "more than the amounts, which tend to be high."
)


def section(subject: Subject) -> Section:
    train, val = subject.run.folder.predictions("train"), subject.val
    if len(train) < _LEAST_IMAGES or not subject.tagging.present.any():
        return Section(_TITLE, answer="Very likely. There are too few labelled images even to measure it.")
    # Without the names, a classifier would have far more left to learn than this one has.
    curve = LearningCurve.measure(train, val, subject.named_refits)
    ap = row_average_precision(val.logits.T, val.targets.T)
    gains = curve.expected_gains(subject.training_positives, ap) * curve.rises
    order = np.argsort(-gains, kind="stable")
    classifier = "the model" if subject.named_refits else "a simpler, quicker model"
    paragraphs = [_METHOD.format(classifier=classifier)]
    if len(train) > MOST_IMAGES:
        paragraphs.append(f"The curve ends at {MOST_IMAGES:,} of the {len(train):,} training images.")
    if not subject.run.config["recipe.frozen"]:
        paragraphs.append(
            "This backbone learnt its features from all the training images, so the curve is too flat."
        )
    answer = _answer(curve, defined_mean(gains), [val.labels[k] for k in order if gains[k] >= WORTHWHILE])
    if few := subject.labels_with(TOO_FEW):
        answer += f" More examples may also earn a promise for the {counted(len(few), 'label')} with too few."
    rows: list[Row] = [
        {
            "Label": val.labels[k],
            "Expected gain": Number(gains[k]),
            "AP today": Number(ap[k]),
            "Training examples": int(subject.training_positives[k]),
        }
        for k in order
    ]
    points: list[Row] = [
        {"Training images": images, "mAP": Number(its_ap.mean())}
        for images, its_ap in zip(curve.images, curve.ap, strict=True)
    ]
    name, caption = f"learning_curve{subject.suffix}", "Those models, on the validation images."
    advice = "The AP that each label would gain from twice the training images."
    return Section(
        _TITLE,
        answer=answer,
        paragraphs=paragraphs,
        plots=[Plot(name, caption, _figure(curve))],
        tables=[Table(f"more_labels{subject.suffix}", advice, rows, sortable=True)],
        files=[Table(name, caption, points)],
    )


def _answer(curve: LearningCurve, gain: float, helped: list[str]) -> str:
    (first, *_, last), (fewest, *_, most) = curve.ap.mean(1), curve.images
    seen = f"From {fewest:,} to {most:,} training images, the score below goes from {first:.3f} to {last:.3f}"
    if not curve.rises:
        cure = " Another backbone, or corrected labels, may do more." if last < 1 - WORTHWHILE else ""
        return f"Not clearly. {seen}, with no steady rise.{cure}"
    seen += ", and rises at every doubling" * curve.always_rises
    more = f"about {gain:.3f}" if gain >= _LEAST_SHOWN else f"under {_LEAST_SHOWN}"
    which = f" Look first for images with: {listed(helped[:_NAMED], _NAMED)}." if helped else ""
    word = "Yes" if gain >= WORTHWHILE else "A little"
    return f"{word}. {seen}. Twice today's training images would add {more}.{which}"


def _figure(curve: LearningCurve) -> Figure:
    figure, ((axes,),) = new_figure(width=SMALL_WIDTH, row_height=2.7)
    axes.plot(curve.images, curve.ap.mean(1), "o-", color=BLACK, label="All labels")
    if curve.ap.shape[1] > 1:
        halves = np.array_split(curve.examples[-1].argsort(), 2)
        for name, colour, labels in zip(("Rarer half", "Commoner half"), (ORANGE, BLUE), halves, strict=True):
            axes.plot(
                curve.images, curve.ap[:, labels].mean(1), "o-", color=colour, label=name, linewidth=0.9
            )
    axes.set(xscale="log", xlabel="Training images", ylabel="mAP")
    axes.set_xticks(curve.images, [f"{images:,}" for images in curve.images])
    axes.minorticks_off()
    axes.grid(alpha=0.25, linewidth=0.5)
    figure.legend(loc="outside upper left", ncols=3, columnspacing=1, handlelength=1.2)
    return figure
