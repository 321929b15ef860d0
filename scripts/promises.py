"""How often the promises hold, and how much is left to ask, as docs/results.md gives it.

Each split fits the calibration and the thresholds on half of a run's validation images, as training and
`predict` do on all of them, and answers the other half as new images. A promise counts as kept "within
noise" if that half falls short by no more than one of its own standard errors, taken by image.

Usage: python scripts/promises.py RUN...
"""

import argparse
from pathlib import Path

import pandas as pd
import torch

from labelwise.inference.promises import HeldOut, Promise, terms_of
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import read_tensors
from labelwise.uncertainty.calibration import Calibration, cross_calibrate
from labelwise.uncertainty.decisions import ASK, NO, YES, Promises
from labelwise.uncertainty.folds import shuffled_rows


def kept(name, right, counted, level):
    """The share of the `counted` cells that are `right`. With none, nothing was promised."""
    hits, cells = (right & counted).sum(1).double(), counted.sum(1).double()
    if not cells.any():
        return {}
    share = hits.sum() / cells.sum()
    error = (hits - share * cells).square().sum().sqrt() / cells.sum()
    held = {"kept": share >= level, "kept within noise": share + error >= level}
    return {name: float(share)} | {f"{name} {key}": float(value) for key, value in held.items()}


def judged(answers, targets, level, columns=slice(None)):
    answers, targets = answers[:, columns], targets[:, columns]
    return {
        "precision": kept("precision", targets == 1, (answers == YES) & (targets >= 0), level),
        "recall": kept("recall", answers != NO, targets == 1, level),
    }


def figures(thresholds, calibrated, targets, is_ood, level):
    answers = thresholds.decide(calibrated, is_ood)
    precision, recall = judged(answers, targets, level).values()
    work = {
        "precision offered": thresholds.yes.isfinite().any(),
        "present cells answered yes": (answers[targets == 1] == YES).double().mean(),
        "familiar cells asked": (answers[~is_ood] == ASK).double().mean(),
        "images with no ask": (answers != ASK).all(1).double().mean(),
    }
    return precision | recall | {key: float(value) for key, value in work.items()}


def one_split(val, settings, level, seed):
    logits, (_, targets, familiarity) = torch.from_numpy(val.logits), HeldOut.of(val)
    own, new = shuffled_rows(len(val), seed).chunk(2)
    fitted_on, rate = (logits[own], targets[own], settings["exclusive"]), settings["false_alarm_rate"]
    held_out = HeldOut(cross_calibrate(*fitted_on)[0], targets[own], familiarity[own])
    calibrated, is_ood = Calibration.fit(*fitted_on)(logits[new])[0], familiarity[new] < rate

    pooled, per_label = (
        terms_of(Promise(level, level, each), held_out, val.labels, rate) for each in (False, True)
    )
    # With each cell as an image of its own, the bound is plain Clopper-Pearson.
    by_cell = Promises.fit(*(cells.reshape(-1, 1) for cells in held_out.familiar(rate)))
    for method, thresholds in {
        "together": pooled.thresholds,
        "by cell": by_cell.thresholds(level, level),
        "per label": per_label.thresholds,
    }.items():
        yield {"method": method} | figures(thresholds, calibrated, targets[new], is_ood, level)
    answers = per_label.thresholds.decide(calibrated, is_ood)
    for name, promised in per_label.promised.items():
        each = promised["each"] if promised else []
        yield {"method": "per label", f"labels with own {name}": len(each)}
        for label in each:
            yield {"method": "one label"} | judged(answers, targets[new], level, [val.labels.index(label)])[
                name
            ]


def measure(run, level, splits):
    val, settings = RunFolder(run).predictions("val", features=False), read_tensors(run)[1]
    rows = [row for seed in range(splits) for row in one_split(val, settings, level, seed)]
    # The thresholds that the user gets. They saw these images, so only the work is telling.
    whole, rate = HeldOut.of(val), settings["false_alarm_rate"]
    thresholds = terms_of(Promise(level, level), whole, val.labels, rate).thresholds
    seen = figures(thresholds, whole.calibrated, whole.targets, whole.familiarity < rate, level)
    rows.append({"method": "all images"} | {key: value for key, value in seen.items() if "kept" not in key})
    return pd.DataFrame(rows).groupby("method", sort=False).mean().T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+")
    parser.add_argument("--level", type=float, default=0.9, help="of both promises")
    parser.add_argument("--splits", type=int, default=200)
    options = parser.parse_args()
    for run in options.runs:
        table = measure(run, options.level, options.splits)
        print(run, table.to_string(float_format="%.3f", na_rep=""), "", sep="\n")
