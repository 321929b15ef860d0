"""The paper's six claims, each tested on the runs that bear on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np

from labelwise.errors import LabelwiseError
from labelwise.metrics.intervals import (
    RESAMPLES,
    Interval,
    Statistic,
    auroc_of,
    fpr95_of,
    mean_of,
    paired_interval,
)
from labelwise.metrics.ranking import Array
from labelwise.report import paper, protocol
from labelwise.report.classification import on_all_data
from labelwise.report.data_curves import find_curves, fraction
from labelwise.report.ood_results import Benchmark
from labelwise.report.runs import IMAGE_IDS, Group, Run
from labelwise.report.section import Cell, Column, Footnote, Number, Section, Table
from labelwise.report.settings import Settings, partition, titles, without

HOLDS, FAILS, UNDECIDED, UNTESTED = "holds", "does not hold", "undecided", "not tested"

SETTLED_WITHIN = 5  # Per cent

# The open range in which a claim puts a difference.
Range = tuple[float, float]
_ABOVE, _BELOW, _SETTLED = (0, np.inf), (-np.inf, 0), (-SETTLED_WITHIN, SETTLED_WITHIN)

Pairs = Sequence[tuple[Run, Run]]


@dataclass(frozen=True)
class Comparison:
    """`ours` against `theirs`, seed by seed."""

    settings: Settings
    measure: str
    ours: Group
    theirs: Group
    difference: Callable[[Pairs], Interval]
    claimed: Range
    protocol: protocol.Protocol


def verdict(interval: Interval, claimed: Range) -> str:
    if interval.seeds < 2:
        return UNDECIDED
    if claimed[0] < interval.low and interval.high < claimed[1]:
        return HOLDS
    return FAILS if interval.high <= claimed[0] or interval.low >= claimed[1] else UNDECIDED


def section(groups: Sequence[Group], benchmarks: Sequence[Benchmark]) -> Section | None:
    more_data = "loss=typeii at two or more values of data.fraction"
    claims = {
        "Type II beats BCE": (_beats(groups, "bce"), "loss=typeii,bce"),
        "Type II beats Gibbs": (_beats(groups, "gibbs"), "loss=typeii,gibbs"),
        "Type II beats a, b > 1": (_beats(groups, "typeii_bell"), "loss=typeii,typeii_bell"),
        "Total uncertainty settles": (_total_settles(groups), more_data),
        "Model bias falls with more data": (_bias_falls(groups), more_data),
        "Evidence₂ beats JointEnergy": (_evidence_beats_energy(benchmarks), "loss=typeii with OOD sets"),
    }
    rows: list[list[Cell]] = []
    rules = []
    for claim, (found, needs) in claims.items():
        comparisons = list(found)
        rules.append(len(rows))
        names = titles([comparison.settings for comparison in comparisons])
        rows += [[claim, name, *_tested(c)] for name, c in zip(names, comparisons, strict=True)]
        if not comparisons:
            rows.append([claim, f"needs {needs}", *[None] * 5, UNTESTED, None, None])
    if all(UNTESTED in row for row in rows):
        return None
    interval = "95 % interval"
    columns: list[Column] = [
        "Claim",
        "Runs",
        "Measure",
        "Seeds",
        "Difference",
        (interval, "from"),
        (interval, "to"),
    ]
    table = Table(
        "claims",
        "The paper's claims, on the last epoch's models and their trained a and b. A point is 0.01.",
        [*columns, "Verdict", "Caveat", "Protocol"],
        rows,
        rules=rules[1:],
    )
    paragraphs = [
        f'Total uncertainty "settles" if its mean changes by less than ±{SETTLED_WITHIN} % between the two '
        "largest fractions of the data. That margin is fixed, whatever the runs show.",
        "Runs are paired by seed. Each interval adds the variance of the difference over seeds to its "
        f"variance over {RESAMPLES:,} resamples of the images, and takes Student's t. A claim holds if the "
        "whole interval lies where the claim puts it, does not hold if none of it does, and is otherwise "
        "undecided. With one seed it is always undecided. Intervals are not corrected for the number of "
        "comparisons, and a verdict speaks only of the runs it names.",
    ]
    return Section("The paper's claims, tested", paragraphs, [table])


def _tested(comparison: Comparison) -> list[Cell]:
    runs = (*comparison.ours.runs, *comparison.theirs.runs)
    theirs = {run.seed: run for run in comparison.theirs.finished}
    pairs = [(run, theirs[run.seed]) for run in comparison.ours.finished if run.seed in theirs]
    caveats = []
    if diverged := sum(run.diverged for run in runs):
        caveats.append(f"{diverged} of the {len(runs)} runs diverged, and their seeds are left out.")
    numbers: list[Cell] = [None] * 3
    outcome = UNDECIDED
    if not pairs:
        caveats.append("No seed finished on both sides.")
    else:
        try:
            interval = comparison.difference(pairs)
        except LabelwiseError as error:
            caveats.append(str(error))
        else:
            numbers = [Number(value, 2) for value in (interval.value, interval.low, interval.high)]
            outcome = verdict(interval, comparison.claimed)
            if len(pairs) == 1:
                caveats.append("One seed: the interval covers the choice of images, and no other seed.")
    caveat = Footnote(" ".join(caveats)) if caveats else ""
    return [comparison.measure, len(pairs), *numbers, outcome, caveat, comparison.protocol.mark(runs)]


def _stacked(pairs: Pairs, read: Callable[[Run], dict[str, Array]], keys: tuple[str, str]) -> Array:
    """Our figures and theirs for each image, as 2 × seeds × images."""
    ids = [read(run)[IMAGE_IDS] for pair in pairs for run in pair]
    if not all(np.array_equal(ids[0], others) for others in ids):
        raise LabelwiseError("The runs were measured on different images, so they cannot be paired.")
    if any(key not in read(run) for pair in pairs for run, key in zip(pair, keys, strict=True)):
        raise LabelwiseError("The runs' predictions do not hold this measure.")
    return np.array([[read(pair[side])[key] for pair in pairs] for side, key in enumerate(keys)])


def _precision_gain(pairs: Pairs) -> Interval:
    ours, theirs = _stacked(pairs, lambda run: run.per_image, ("image_ap", "image_ap"))
    gains = 100 * (ours - theirs)[:, ~np.isnan(ours + theirs).any(0)]
    if not gains.size:
        raise LabelwiseError("No validation image has a positive label.")
    return paired_interval(mean_of(gains), [gains.shape[1]])


def _relative_change(key: str, pairs: Pairs) -> Interval:
    values = _stacked(pairs, lambda run: run.per_image, (key, key))
    after, before = map(mean_of, values)
    return paired_interval(lambda rows: 100 * (after(rows) / before(rows) - 1), [values.shape[2]])


def _beats(groups: Sequence[Group], rival: str) -> Iterator[Comparison]:
    for rivals in partition(on_all_data(groups), lambda group: without(group.settings, "loss.*")):
        for ours, theirs in product(rivals, repeat=2):
            if (ours.loss, theirs.loss) == ("typeii", rival):
                settings = _both(ours.settings, theirs.settings)
                measure = "Per-image AP, points"
                yield Comparison(settings, measure, ours, theirs, _precision_gain, _ABOVE, protocol.TABLE_2)


def _both(ours: Settings, theirs: Settings) -> Settings:
    """One set of settings for a pair, in which a variant of either loss still shows."""
    rival = {f"rival {key}": value for key, value in theirs.items() if key.startswith("loss.")}
    return without(ours | rival, "*loss.name")


def _changes(
    groups: Sequence[Group], start: int, measures: dict[str, str], claimed: Range
) -> Iterator[Comparison]:
    for curve, (key, name) in product(find_curves(groups), measures.items()):
        before, after = curve.points[start], curve.points[-1]
        if after.loss == "typeii":
            measure = f"{name}, % change from {fraction(before):g} to {fraction(after):g}"
            settings, change = without(curve.settings, "loss.name"), partial(_relative_change, key)
            yield Comparison(settings, measure, after, before, change, claimed, protocol.FIGURE_9)


def _total_settles(groups: Sequence[Group]) -> Iterator[Comparison]:
    return _changes(groups, -2, {"total": "Total"}, _SETTLED)


def _bias_falls(groups: Sequence[Group]) -> Iterator[Comparison]:
    return _changes(groups, 0, {"epistemic": "Model bias", "epistemic_share": "Epistemic share"}, _BELOW)


def _evidence_beats_energy(benchmarks: Sequence[Benchmark]) -> Iterator[Comparison]:
    read = cache(Run.ood_scores)

    def gain(metric: Callable[[Array, Array], Statistic], ood_set: str, pairs: Pairs) -> Interval:
        keys = ("evidence2", "jointenergy")
        inside, outside = (_stacked(pairs, partial(read, ood_set=name), keys) for name in (None, ood_set))
        if np.isnan(inside).any() or np.isnan(outside).any():
            raise LabelwiseError("Some of the scores are not numbers.")
        ours, theirs = map(metric, inside, outside)
        return paired_interval(
            lambda *rows: 100 * (ours(*rows) - theirs(*rows)), [inside.shape[2], outside.shape[2]]
        )

    for benchmark in benchmarks:
        evidence = [row for row in benchmark.rows if row.key == ("evidence2", "typeii")]
        # The paper's pair; with no BCE model, both scores on the Type II model.
        energy = [row for row in benchmark.rows if row.key == ("jointenergy", "bce")] or [
            row for row in benchmark.rows if row.key == ("jointenergy", "typeii")
        ]
        metrics = (("FPR95", fpr95_of, _BELOW), ("AUROC", auroc_of, _ABOVE))
        for ours, theirs, ood_set, (name, metric, claimed) in product(
            evidence, energy, benchmark.sets, metrics
        ):
            settings = _both(benchmark.settings | ours.group.settings, theirs.group.settings)
            measure = f"{name} on {ood_set}, points, against {paper.loss_title(theirs.group.loss)}"
            difference = partial(gain, metric, ood_set)
            yield Comparison(
                settings, measure, ours.group, theirs.group, difference, claimed, protocol.TABLE_1
            )
