"""Table 2: average precision for each loss and backbone."""

from collections.abc import Sequence

from labelwise.report import paper, protocol
from labelwise.report.data_curves import find_curves
from labelwise.report.runs import Group
from labelwise.report.section import Cell, Column, Section, Table
from labelwise.report.settings import differences

PRECISIONS = {"image_ap": "Per-image AP", "map": "mAP", "micro_ap": "Micro AP"}

_NAMED = {"data.name": "Data", "recipe.name": "Recipe", "backbone.name": "Backbone"}
_PAPER = "The paper's (VOC 2012)"


def on_all_data(groups: Sequence[Group]) -> list[Group]:
    """The groups but those that Figure 9 shows on a part of the data."""
    partial = [group for curve in find_curves(groups) for group in curve.points[:-1]]
    return [group for group in groups if group not in partial]


def section(groups: Sequence[Group]) -> Section:
    groups = on_all_data(groups)
    paragraph = (
        'The paper\'s "average precision" is almost surely per-image AP, and its figures may come from the '
        "best validation epoch. That epoch is chosen on the images it is measured on, so it flatters; the "
        "last epoch does not."
    )
    tables = [_table(groups, "table2", "Table 2. Average precision on the validation images")]
    tested = [group for group in groups if any(run.metric("test") for run in group.runs)]
    if tested:
        tables.append(_table(tested, "test_precision", "Average precision on the test images", split="test"))
    return Section("Classification (Table 2)", [paragraph], tables)


def _table(groups: Sequence[Group], name: str, caption: str, split: str = "val") -> Table:
    names = [tuple(str(group.settings.get(key)) for key in _NAMED) for group in groups]
    columns: dict[Column, Sequence[Cell]] = {}
    shared = []
    for heading, values in zip(_NAMED.values(), zip(*names, strict=True), strict=True):
        if len(set(values)) > 1 or heading == "Backbone":
            columns[heading] = values
        else:
            shared.append(f"{heading.lower()}={values[0]}")
    columns["Loss"] = [paper.loss_title(group.loss) for group in groups]
    if any(settings := differences([group.settings for group in groups])):
        columns["Settings"] = settings
    columns["Seeds"] = [group.seeds for group in groups]
    epochs = {"Last epoch": split} | ({"Best epoch": "best_epoch"} if split == "val" else {})
    for epoch, key in epochs.items():
        for metric, heading in PRECISIONS.items():
            columns[epoch, heading] = [group.mean(key, metric, digits=4) for group in groups]
    if split == "val":
        for i, backbone in enumerate(("ResNet-34", "ResNet-50")):
            columns[_PAPER, backbone] = [paper.TABLE_2.get(group.loss, (None, None))[i] for group in groups]
        columns["Protocol"] = [protocol.TABLE_2.mark(group.runs) for group in groups]
    return Table(
        name,
        f"{', '.join([caption, *shared])}. Mean ± standard deviation over the seeds that finished.",
        list(columns),
        list(zip(*columns.values(), strict=True)),
        notes=_left_out(groups, split),
        rules=[row for row in range(1, len(groups)) if names[row] != names[row - 1]],
    )


def _left_out(groups: Sequence[Group], split: str) -> list[str]:
    notes = []
    for run in (run for group in groups for run in group.finished if run.metric(split, "images")):
        images = run.metric(split, "images_without_positive") or 0
        labels = len(run.metric(split, "labels_without_positive") or ())
        notes.append(
            f"{run.config.get('data.name')}: {run.metric(split, 'images'):,} images. With no positive, "
            f"and so left out: {images:,} of them from per-image AP, and {labels:,} of the labels from mAP."
        )
    return list(dict.fromkeys(notes))
