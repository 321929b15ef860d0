"""Table 1: out-of-distribution detection."""

from collections.abc import Sequence

from labelwise.errors import LabelwiseError
from labelwise.report import ood_figures, paper, protocol
from labelwise.report.ood_results import Benchmark
from labelwise.report.section import Cell, Column, Number, Section, Table
from labelwise.report.settings import file_names, titles

_METRICS = {"fpr95": "FPR95 ↓", "auroc": "AUROC ↑", "aupr": "AUPR ↑"}
_SETS_A_TABLE = 2
_BENCHMARKS_DRAWN = 4


def section(benchmarks: Sequence[Benchmark]) -> Section | None:
    if not benchmarks:
        return None
    paragraphs = [
        "Every score is higher for in-distribution images, which are the positive class. FPR95 is the share "
        "of OOD images at or above the threshold that keeps 95 % of them. The paper scores a BCE model with "
        "the baselines and a Type II model with Evidence₁ and Evidence₂; JointEnergy on the Type II model "
        "parts the effect of the score from that of the model."
    ]
    contexts = [benchmark.settings for benchmark in benchmarks]
    tables, plots = [], []
    for i, (benchmark, suffix, title) in enumerate(
        zip(benchmarks, file_names("", contexts), titles(contexts), strict=True)
    ):
        for start in range(0, max(len(benchmark.sets), 1), _SETS_A_TABLE):
            sets = benchmark.sets[start : start + _SETS_A_TABLE]
            tables.append(_table(f"table1{suffix}", title, benchmark, sets))
        if benchmark.sets and i < _BENCHMARKS_DRAWN:
            try:
                plots += ood_figures.plots(suffix, title, benchmark)
            except LabelwiseError as error:
                paragraphs.append(f"No figures for {title}: {error}")
    if len(benchmarks) > _BENCHMARKS_DRAWN:
        paragraphs.append(
            f"The first {_BENCHMARKS_DRAWN} settings have figures. Report fewer runs for the rest."
        )
    return Section("Out-of-distribution detection (Table 1)", paragraphs, tables, plots)


def _table(name: str, title: str, benchmark: Benchmark, sets: Sequence[str]) -> Table:
    rows = benchmark.rows
    columns: dict[Column, Sequence[Cell]] = {
        "Score": [paper.score_title(row.score) for row in rows],
        "Model": [row.model for row in rows],
        "Seeds": [row.group.seeds for row in rows],
    }
    # If every run diverged, no set has a name.
    for ood_set in sets or ["OOD"]:
        for metric, heading in _METRICS.items():
            columns[ood_set, heading] = [
                row.group.mean("ood", ood_set, row.score, metric, digits=2, scale=100) for row in rows
            ]
    data = str(benchmark.settings.get("data.name"))
    if data in paper.DATA_SETS:
        index = list(paper.DATA_SETS).index(data)
        for i, heading in enumerate(_METRICS.values()):
            columns[f"The paper's ({paper.DATA_SETS[data]})", heading] = [
                Number(paper.TABLE_1[row.key][index][i], 2) if row.key in paper.TABLE_1 else None
                for row in rows
            ]
    columns["Protocol"] = [protocol.TABLE_1.mark(row.group.runs) for row in rows]

    notes = [
        f"{ood_set}: {sizes['in']:,} in-distribution and {sizes['out']:,} OOD images."
        for ood_set in sets
        for run in benchmark.runs
        if (sizes := run.metric("ood_sizes", ood_set))
    ]
    # Each seed has its own notes on tuning, which together would outgrow the table.
    for row in rows:
        for run in row.group.finished[:1]:
            notes += [f"{row.model}, seed {run.seed}. {note}" for note in run.metric("ood_notes") or ()]
    papers_rows = sum(row.key in paper.TABLE_1 for row in rows)
    return Table(
        name,
        f"Table 1. OOD detection, in per cent: {title}. Mean ± standard deviation over seeds.",
        list(columns),
        list(zip(*columns.values(), strict=True)),
        list(dict.fromkeys(notes)),
        rules=[papers_rows] if 0 < papers_rows < len(rows) else [],
    )
