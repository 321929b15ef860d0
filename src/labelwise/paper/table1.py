"""Table 1: out-of-distribution detection."""

from collections.abc import Sequence
from itertools import product

from labelwise.data.near_ood import NEAR_SPLIT
from labelwise.errors import LabelwiseError
from labelwise.paper import ood_figures, protocol, published
from labelwise.paper.ood_results import Benchmark, ScoreRow
from labelwise.report import titles
from labelwise.report.section import Cell, Number, Section, Table
from labelwise.report.settings import named
from labelwise.runs.predictions import OOD

_METRICS = {"fpr95": "FPR95 ↓", "auroc": "AUROC ↑", "aupr": "AUPR ↑"}
_SETS_A_TABLE = 2
_BENCHMARKS_DRAWN = 4

_INTRODUCTION = (
    "Every score is higher for in-distribution images, which are the positive class. FPR95 is the share "
    "of OOD images at or above the threshold that keeps 95 % of them. The paper scores a BCE model with "
    "the baselines and a Type II model with Evidence₁ and Evidence₂; JointEnergy on the Type II model "
    "parts the effect of the score from that of the model."
)
_NEAR_OOD = (
    "held_out_labels is near OOD: the data set's own images with a label that was held out of training. "
    "Unless the labels were named, each seed draws its own."
)
_NUS_WIDE = (
    "The paper's NUS-WIDE column is not comparable. Its reference code reads another OOD folder for it, "
    "whose classes we could not confirm, and some of the usual 20 classes are NUS-WIDE concepts."
)


def section(benchmarks: Sequence[Benchmark]) -> Section:
    found = Section("Out-of-distribution detection (Table 1)", _INTRODUCTION)
    for i, (benchmark, title, suffix) in enumerate(named(benchmarks)):
        for start in range(0, max(len(benchmark.sets), 1), _SETS_A_TABLE):
            sets = benchmark.sets[start : start + _SETS_A_TABLE]
            found.tables.append(_table(f"table1{suffix}", title, benchmark, sets))
        if benchmark.sets and i < _BENCHMARKS_DRAWN:
            try:
                found.plots.extend(ood_figures.plots(suffix, title, benchmark))
            except LabelwiseError as error:
                found.paragraphs.append(f"No figures for {title}: {error}")
    if len(benchmarks) > _BENCHMARKS_DRAWN:
        advice = f"The first {_BENCHMARKS_DRAWN} settings have figures. Report fewer runs for the rest."
        found.paragraphs.append(advice)
    return found


def _table(name: str, title: str, benchmark: Benchmark, sets: Sequence[str]) -> Table:
    notes = [
        f"{ood_set}: {sizes['in']:,} in-distribution and {sizes['out']:,} OOD images."
        for ood_set in sets
        for row in benchmark.rows
        for run in row.group.runs
        if (sizes := run.metric("ood_sizes", ood_set))
    ]
    # Each seed has its own notes on tuning, which together would outgrow the table.
    for row in benchmark.rows:
        for run in row.group.finished[:1]:
            notes += [f"{row.model}, seed {run.seed}. {note}" for note in run.metric("ood_notes") or ()]
    data = str(benchmark.settings.get("data.name"))
    notes += [_NEAR_OOD] * (NEAR_SPLIT.removeprefix(OOD) in sets) + [_NUS_WIDE] * (data == "nuswide")
    caption = f"Table 1. OOD detection, in per cent: {title}. Mean ± standard deviation over seeds."
    rows = [_cells(row, sets, data) for row in benchmark.rows]
    return Table(name, caption, rows, notes, blocks=[row.key in published.TABLE_1 for row in benchmark.rows])


def _cells(row: ScoreRow, sets: Sequence[str], data: str) -> dict[str, Cell]:
    cells = {"Score": titles.score_title(row.score), "Model": row.model, "Seeds": row.group.seeds}
    # If every run diverged, no set has a name.
    for ood_set, (key, heading) in product(sets or ["OOD"], _METRICS.items()):
        cells[f"{ood_set}: {heading}"] = row.group.mean("ood", ood_set, row.score, key, digits=2, scale=100)
    if data in published.DATA_SETS:
        index = list(published.DATA_SETS).index(data)
        for i, heading in enumerate(_METRICS.values()):
            value = Number(published.TABLE_1[row.key][index][i], 2) if row.key in published.TABLE_1 else None
            cells[f"The paper's ({published.DATA_SETS[data]}): {heading}"] = value
    return cells | {"Protocol": protocol.TABLE_1.mark(row.group.runs)}
