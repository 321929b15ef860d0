"""The paper's pictures, from the trained a and b: the gallery, and three uncertainties on the same images."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image
from scipy.special import expit

from labelwise.drawing.panels import BARS, Panels
from labelwise.drawing.style import BLACK, BLUE, GREEN
from labelwise.errors import LabelwiseError
from labelwise.metrics.ranking import Array
from labelwise.model.assessment import Assessment
from labelwise.paper import protocol
from labelwise.report.gallery import KEY, SELECTION, images_gone, pictures, split_gallery, trained_evidence
from labelwise.report.runs import Group, Run
from labelwise.report.section import Plot, Section
from labelwise.report.settings import named, partition, without
from labelwise.uncertainty.beta import Beta

_IMAGES_COMPARED = 4

# For each loss: the method, and its uncertainty's name.
_METHODS = {
    "typeii": ("Type II", "Model bias"),
    "bce": ("Energy (BCE model)", "Label-wise energy"),
    "mule": ("MULE", "Vacuity"),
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


def section(groups: Sequence[Group]) -> Section:
    introduction = f"These use the trained a and b, as the paper does. {SELECTION}"
    found = Section("Examples (Figures 1, 3–5 and 10–12)", introduction)
    for cast, title, suffix in named(casts(groups), lambda cast: without(cast["typeii"].settings, "loss.*")):
        runs = {loss: group.finished[0] for loss, group in cast.items()}
        val, decoding = runs["typeii"].val(), runs["typeii"].folder.decoding()
        gallery = split_gallery(val, *trained_evidence(val), decoding)
        if gallery is None:
            found.paragraphs.append(images_gone(runs["typeii"].folder, val))
            continue
        departures = protocol.GALLERY.sentence(runs.values())
        caption = f"Figures 1 and 12. Type II, seed {runs['typeii'].seed}: {title}. {KEY} {departures}"
        found.plots.append(Plot(f"gallery{suffix}", caption.strip(), gallery))
        if missing := " and one with ".join(loss for loss in _METHODS if loss not in runs):
            found.paragraphs.append(f"To compare all three uncertainties, add a run with loss={missing}.")
        if len(runs) > 1 and (images := pictures(val, _IMAGES_COMPARED, decoding)):
            caption = (
                f"Figures 3–5, 10 and 11. Each model's first seed on the same images: {title}. Blue is the "
                "probability, and green each method's own uncertainty: the variance of the Beta, softplus "
                f"of the logit, or 2 / (a + b). True labels are black. {departures}"
            )
            found.plots.append(Plot(f"comparison{suffix}", caption.strip(), _comparison(runs, val, images)))
    return found


def _comparison(runs: dict[str, Run], typeii: Assessment, images: dict[int, Image]) -> Figure:
    rows, gap = list(images), 0.16
    step, logits, targets = 2 * BARS + gap, typeii.logits[rows], typeii.targets[rows]
    width = len(runs) * step - gap
    panels = Panels([*images.values()], typeii.labels, logits, targets, width=width, top=0.58)
    for i, (loss, run) in enumerate(runs.items()):
        val = typeii if loss == "typeii" else run.val()
        if val.labels != typeii.labels or not np.array_equal(val.images, typeii.images):
            raise LabelwiseError(f"{run.folder.path} was measured on other images than the Type II run.")
        method, name = _METHODS[loss]
        panels.heading(i * step, method, BLACK, rise=0.46, fontsize=8, fontweight="bold")
        panels.bars(i * step, "Probability", panels.shown(expit(val.logits[rows])), BLUE, scale=1)
        panels.bars(i * step + BARS, name, panels.shown(_uncertainty(loss, val, rows)), GREEN)
    return panels.figure


def _uncertainty(loss: str, val: Assessment, rows: list[int]) -> Array:
    if loss == "bce":
        return np.logaddexp(0, val.logits[rows])
    a, b = trained_evidence(val)
    if a is None or b is None:
        raise LabelwiseError("A typeii or mule run holds no a and b, since its link gives no Beta.")
    a, b = a[rows], b[rows]
    return 2 / (a + b) if loss == "mule" else Beta(a, b).epistemic.numpy()
