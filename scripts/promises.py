"""How often the promises hold, and how much is left to ask, as a Markdown table with a column a run.

    python scripts/promises.py RUN...

Each split fits the calibration, the threshold of familiarity and those of the promises on half of a run's
validation groups, as training and `predict` do on all of them, and answers the other half as new images.
A promise is kept "within noise" if that half falls short by at most one of its own standard errors, taken
by image. Only splits that made a promise count towards keeping it. Brackets hold 90 % of the splits.

With `--anew`, that half is predicted again, as `predict` does on this machine. For a run with
`trainer.precision=32-true`, thresholds from float32 are then applied to the quicker number format.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from labelwise.features.passes import for_inference, forward_pass
from labelwise.heads.held_out import HeldOut
from labelwise.inference.promises import Promise
from labelwise.metrics.ranking import average_precisions
from labelwise.model.assessment import Assessment
from labelwise.ood.percentile import Percentile
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime
from labelwise.uncertainty.calibration import Calibration, cross_calibrate
from labelwise.uncertainty.decisions import ASK, NO, WALKS, YES, Cells, decide, most_by_chance, thresholds
from labelwise.uncertainty.folds import shuffled_rows
from labelwise.uncertainty.untaught import Untaught

NAMES = ("precision", "recall")

Figures = Iterator[tuple[str, Tensor | bool | int]]


def achieved(name: str, answers: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The precision or the recall, and its standard error. Both are NaN where no cell counts."""
    if name == "precision":
        right, counted = targets == 1, (answers == YES) & (targets >= 0)
    else:
        right, counted = answers != NO, targets == 1
    hits, cells = (right & counted).sum(1).double(), counted.sum(1).double()
    share = hits.sum() / cells.sum()
    return share, (hits - share * cells).square().sum().sqrt() / cells.sum()


def work(prefix: str, answers: Tensor, targets: Tensor, is_ood: Tensor) -> Figures:
    yield f"{prefix}present cells answered yes, %", (answers[targets == 1] == YES).double().mean()
    yield f"{prefix}familiar images' cells asked, %", (answers[~is_ood] == ASK).double().mean()
    yield f"{prefix}images that need no look, %", (answers != ASK).all(1).double().mean()


def predicted_anew(run: Path, val: Assessment) -> Assessment:
    (classifier, posthoc), runtime = load_model(run), Runtime.choose()
    passed = forward_pass(for_inference(classifier, runtime), val.manifest, runtime)
    return replace(val, network=passed, scores={"familiarity": posthoc.familiarity(passed)[1].numpy()})


def one_split(
    val: Assessment,
    answered: Assessment,
    untaught: Untaught,
    rate: float,
    exclusive: bool,
    level: float,
    seed: int,
) -> Figures:
    logits, targets, scores = map(torch.from_numpy, (val.logits, val.targets, val.scores["familiarity"]))
    units = val.outputs.units
    own, new = (torch.isin(units, half) for half in shuffled_rows(len(units.bincount()), seed).chunk(2))
    fitted_on, percentile = (logits[own], untaught.hidden_in(targets[own])), Percentile.fit(scores[own])
    cross_fitted, _ = cross_calibrate(*fitted_on, own_units := val.outputs[own].units, exclusive)
    held_out = HeldOut(cross_fitted, targets[own], percentile(scores[own]), own_units, untaught.mask)
    calibration, truth = Calibration.fit(*fitted_on, exclusive), targets[new]
    calibrated, _ = calibration(torch.from_numpy(answered.logits)[new])
    is_ood = percentile(torch.from_numpy(answered.scores["familiarity"])[new]) < rate

    grant = Promise(level, level).granted(held_out, val.labels, rate)
    answers = grant.decide(calibrated, is_ood)
    # With each cell as an image of its own, the bound is plain Clopper-Pearson.
    cells = [each.reshape(-1, 1) for each in held_out.familiar(rate)[:2]]
    by_cell = {name: walk(Cells(*cells, torch.arange(len(cells[0])))) for name, walk in WALKS.items()}
    cuts = thresholds(by_cell["precision"], level, by_cell["recall"], level)
    for name in NAMES:
        yield f"{name} promised, % of splits", grant.promised[name] is not None
        share, error = achieved(name, answers, truth)
        if grant.promised[name] and share.isfinite():
            yield f"{name} reached, %", share
            yield f"{name} kept outright, % of splits", bool(share >= level)
            yield f"{name} kept within noise, % of splits", bool(share + error >= level)
        share, error = achieved(name, decide(calibrated, is_ood, *cuts), truth)
        if by_cell[name].best >= level and share.isfinite():
            yield f"{name} kept within noise by a bound on cells, % of splits", bool(share + error >= level)
    yield from work("", answers, truth, is_ood)
    yield "false verdicts, % of splits", int(is_ood.sum()) > most_by_chance(len(is_ood), rate, len(own_units))

    grant = Promise(level, level, per_label=True).granted(held_out, val.labels, rate)
    answers = grant.decide(calibrated, is_ood)
    for name, promised in grant.promised.items():
        columns = [val.labels.index(label) for label in promised["each"]] if promised else []
        yield f"per label: labels with their own {name}", len(columns)
        for column in columns:
            share, error = achieved(name, answers[:, [column]], truth[:, [column]])
            if share.isfinite():
                yield f"per label: {name} kept within noise, % of those", bool(share + error >= level)
    yield from work("per label: ", answers, truth, is_ood)


def measure(run: Path, level: float, splits: int, anew: bool) -> dict[str, str]:
    val, posthoc = RunFolder.finished(run).predictions("val", features=False), load_model(run)[1]
    rate, untaught = posthoc.false_alarm_rate, posthoc.untaught
    whole, figures = posthoc.held_out, defaultdict(list)
    answered = predicted_anew(run, val) if anew else val
    for seed in range(splits):
        for name, value in one_split(
            val, answered, untaught, rate, posthoc.calibration.exclusive, level, seed
        ):
            figures[name].append(value)
    # The thresholds that a user of this run gets. They saw these images, so only the work is telling.
    is_ood, grant = (
        whole.familiarity < rate,
        Promise(level, level).granted(whole, val.labels, rate),
    )
    answers = grant.decide(whole.calibrated, is_ood)
    for name, value in work("fitted on all: ", answers, whole.targets, is_ood):
        figures[name].append(value)
    cells = {name: summary(np.array(values), "%" in name) for name, values in figures.items()}
    if anew:
        stored, again = (average_precisions(each.logits, each.targets)["map"] for each in (val, answered))
        cells["gain in mean AP when predicted anew"] = f"{again - stored:+.4f}"
    return {"images in a half": f"{len(val) // 2:,}"} | cells


def summary(values: np.ndarray, in_percent: bool) -> str:
    scaled = values * (100 if in_percent else 1)
    if values.dtype == bool or len(values) == 1:
        return f"{scaled.mean():.1f}"
    low, high = np.percentile(scaled, [5, 95])
    return f"{scaled.mean():.1f} ({low:.1f}–{high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+")
    parser.add_argument("--level", type=float, default=0.9, help="of both promises (default: 0.9)")
    parser.add_argument("--splits", type=int, default=200, help="default: 200")
    parser.add_argument("--anew", action="store_true", help="predict the answered half again")
    options = parser.parse_args()
    columns = [measure(run, options.level, options.splits, options.anew) for run in options.runs]
    print(f"| At {options.level:g} and {options.level:g} |", *(f"{run.name} |" for run in options.runs))
    print("|---|" + "--:|" * len(columns))
    for name in dict.fromkeys(name for column in sorted(columns, key=len, reverse=True) for name in column):
        print(f"| {name[0].upper()}{name[1:]} |", *(f"{column.get(name, '–')} |" for column in columns))


if __name__ == "__main__":
    main()
