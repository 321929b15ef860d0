"""The paper's pictures, from the trained a and b: the gallery, and three uncertainties on the same images."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image
from scipy.special import expit

from labelwise.drawing.gallery import model_bias
from labelwise.drawing.label_bars import Canvas, names_width, round_up, shown_labels
from labelwise.drawing.style import BLACK, BLUE, GREEN
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import Array
from labelwise.report import protocol
from labelwise.report.gallery import (
    KEY,
    SELECTION,
    images_gone,
    pictures,
    split_gallery,
    spread_rows,
)
from labelwise.report.runs import Group, Run
from labelwise.report.section import Plot, Section
from labelwise.report.settings import file_names, partition, titles, without
from labelwise.runs.predictions import Predictions

_IMAGES_COMPARED = 4


def _evidence(val: Predictions, row: int) -> tuple[Array, Array]:
    if val.a is None or val.b is None:
        raise LabelwiseError("A typeii or mule run holds no a and b, since its link gives no Beta.")
    return val.a[row], val.b[row]


# For each loss: the method, its uncertainty's name, and that uncertainty for one image.
_METHODS: dict[str, tuple[str, str, Callable[[Predictions, int], Array]]] = {
    "typeii": ("Type II", "Model bias", lambda val, row: model_bias(*_evidence(val, row))),
    "bce": ("Energy (BCE model)", "Label-wise energy", lambda val, row: np.logaddexp(0, val.logits[row])),
    "mule": ("MULE", "Vacuity", lambda val, row: 2 / np.add(*_evidence(val, row))),
}


def casts(groups: Sequence[Group]) -> list[dict[str, Group]]:
    """The Type II models to show, each with its rivals: the gallery experiment's, or else the fullest set."""
    usable = [group for group in groups if group.finished and group.loss in _METHODS]
    found = [
        {loss: group for loss in _METHODS for group in reversed(part) if group.loss == loss}
        for part in partition(usable, lambda group: without(group.settings, "loss.*"))
    ]
    found = [cast for cast in found if "typeii" in cast]
    found.sort(key=lambda cast: (-len(cast), -cast["typeii"].settings.get("data.fraction", 1)))
    return [cast for cast in found if cast["typeii"].in_experiment("gallery")] or found[:1]


def section(groups: Sequence[Group]) -> Section | None:
    shown = casts(groups)
    if not shown:
        return None
    contexts = [without(cast["typeii"].settings, "loss.*") for cast in shown]
    paragraphs, plots = [f"These use the trained a and b, as the paper does. {SELECTION}"], []
    for cast, suffix, title in zip(shown, file_names("", contexts), titles(contexts), strict=True):
        runs = {loss: group.finished[0] for loss, group in cast.items()}
        val = runs["typeii"].val()
        gallery = split_gallery(val, val.a, val.b)
        if gallery is None:
            paragraphs.append(images_gone(runs["typeii"].folder, val))
            continue
        departures = protocol.GALLERY.sentence(runs.values())
        caption = f"Figures 1 and 12. Type II, seed {runs['typeii'].seed}: {title}. {KEY} {departures}"
        plots.append(Plot(f"gallery{suffix}", caption.strip(), gallery))
        if missing := [loss for loss in _METHODS if loss not in runs]:
            paragraphs.append(
                f"To compare all three uncertainties, add a run with loss={' and one with '.join(missing)}."
            )
        found = pictures(val, spread_rows(val, _IMAGES_COMPARED))
        if len(runs) > 1 and found:
            caption = (
                f"Figures 3–5, 10 and 11. Each model's first seed on the same images: {title}. Blue is the "
                "probability, and green each method's own uncertainty: the variance of the Beta, softplus "
                f"of the logit, or 2 / (a + b). True labels are black. {departures}"
            )
            plots.append(Plot(f"comparison{suffix}", caption.strip(), _comparison(runs, val, found)))
    return Section("Examples (Figures 1, 3–5 and 10–12)", paragraphs, plots=plots)


def _comparison(runs: dict[str, Run], typeii: Predictions, images: dict[int, Image]) -> Figure:
    picture, bars, heading, gap = 1.15, 0.8, 0.58, 0.16
    shown = {row: shown_labels(typeii.logits[row], typeii.targets[row]) for row in images}
    names = gap / 2 + names_width(typeii.labels[k] for cells in shown.values() for k in cells)
    method_width = 2 * bars + gap
    width = picture + names + len(runs) * method_width
    canvas = Canvas(width, heading + len(images) * (Canvas.PANEL + gap))
    tops = {row: heading + i * (Canvas.PANEL + gap) for i, row in enumerate(images)}
    for row, cells in shown.items():
        canvas.rule(gap / 2, tops[row] - gap / 2, width - gap)
        canvas.picture(gap / 2, tops[row], picture, images[row])
        canvas.names(
            picture + names, tops[row], [typeii.labels[k] for k in cells], typeii.targets[row, cells]
        )

    for i, (loss, run) in enumerate(runs.items()):
        val = typeii if loss == "typeii" else run.val()
        if val.labels != typeii.labels or not np.array_equal(val.images, typeii.images):
            raise LabelwiseError(f"{run.folder.path} was measured on other images than the Type II run.")
        method, name, uncertainty = _METHODS[loss]
        values = {row: uncertainty(val, row)[cells] for row, cells in shown.items()}
        scale = round_up(max(float(each.max()) for each in values.values()))
        left = picture + names + 0.05 + i * method_width
        canvas.text(left, 0.12, method, color=BLACK, fontsize=8, fontweight="bold")
        canvas.text(left, 0.35, "Probability\n0 to 1", color=BLUE)
        canvas.text(left + bars, 0.35, f"{name}\n0 to {scale:g}", color=GREEN)
        for row, cells in shown.items():
            canvas.bars(left, tops[row], bars, expit(val.logits[row, cells]), 1, BLUE)
            canvas.bars(left + bars, tops[row], bars, values[row], scale, GREEN)
    return canvas.figure
