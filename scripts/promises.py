"""How often the promises hold, and how much is left to ask, as a Markdown table.

    python scripts/promises.py FOLDER --splits 5 --out DIR [KEY=VALUE ...]

FOLDER holds `train.csv` and `val.csv`. Each split joins the two, sets a random quarter of the groups aside as
new images, and runs `labelwise train experiment=tagger KEY=VALUE ...` on the rest. DIR keeps the runs.

A promise is kept "within noise" if the new images fall short of it by at most one standard error, taken by
image. Promises on labels for which no new image counts are left out.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from labelwise.cli.main import main as labelwise
from labelwise.data.copies import group_numbers
from labelwise.data.label_files.splits import read_table_splits
from labelwise.data.manifest import Manifest
from labelwise.heads.held_out import HeldOut
from labelwise.inference.batch_check import counts_of
from labelwise.inference.model import Model
from labelwise.inference.promises import Grant, Promise
from labelwise.model.assessment import Assessment
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_posthoc
from labelwise.uncertainty.decisions import ASK, NO, YES
from labelwise.uncertainty.folds import fold_numbers

Figures = Iterator[tuple[str, float]]


def trained(images: Manifest, seed: int, out: Path, overrides: list[str]) -> RunFolder:
    is_new = (fold_numbers(torch.from_numpy(group_numbers(images)), seed, 4) == 0).numpy()
    out.mkdir(parents=True, exist_ok=True)
    for name, part in {"train": images.take(~is_new), "test": images.take(is_new)}.items():
        table = pd.DataFrame(part.targets, pd.Index(part.paths(), name="image"), list(part.labels))
        table.to_csv(out / f"{name}.csv")
    tables = [f"data.{name}={out / name}.csv" for name in ("train", "test")]
    if labelwise(["train", "experiment=tagger", *tables, *overrides, f"hydra.run.dir={out / 'run'}"]):
        raise SystemExit(1)
    return RunFolder.finished(out / "run")


def achieved(name: str, answers: Tensor, targets: Tensor) -> tuple[float, float]:
    """The precision or the recall, and its standard error. Both are NaN where no cell counts."""
    if name == "precision":
        right, counted = targets == 1, (answers == YES) & (targets >= 0)
    else:
        right, counted = answers != NO, targets == 1
    hits, cells = (right & counted).sum(1).double(), counted.sum(1).double()
    share = hits.sum() / cells.sum()
    return float(share), float((hits - share * cells).square().sum().sqrt() / cells.sum())


def figures(grant: Grant, new: Assessment) -> Figures:
    answers = grant.decide(*map(torch.from_numpy, (new.calibrated, new.is_ood)))
    targets = torch.from_numpy(new.targets)
    for name, scope in grant.scopes.items():
        yield f"Labels with their own {name}", len(scope.each)
        for whose, labels in [*(("own", [label]) for label in scope.each), ("shared", scope.together)]:
            columns = [new.labels.index(label) for label in labels]
            share, error = achieved(name, answers[:, columns], targets[:, columns])
            if not np.isnan(share):
                yield f"{whose.capitalize()} {name}: reached, %", 100 * share
                yield (
                    f"{whose.capitalize()} {name}: kept within noise, %",
                    100 * (share + error >= scope.level),
                )
                yield f"{whose.capitalize()} {name}: kept outright, %", 100 * (share >= scope.level)
    yield "True tags accepted, %", 100 * float((answers[targets == 1] == YES).double().mean())
    yield "Answers asked, %", 100 * float((answers == ASK).double().mean())
    yield "Images with nothing to ask, %", 100 * float((answers != ASK).all(1).double().mean())
    yield "Images flagged, %", 100 * float(new.is_ood.mean())


def measured(run: RunFolder, level: float) -> Iterator[tuple[str, str, float]]:
    """A column's heading, a row's, and a figure."""
    new, posthoc = run.predictions("test", features=False), load_posthoc(run.path)
    val_alone = HeldOut.of(*(run.predictions(split, features=False) for split in ("val", "train")))
    for source, held_out in {"": posthoc.held_out, ", validation alone": val_alone}.items():
        posthoc.held_out = held_out
        for kind, per_label in {"Each label": True, "Pooled": False}.items():
            grant = Promise(level, level, per_label).granted(held_out, new.labels, posthoc.false_alarm_rate)
            judged = Model(new.labels, posthoc).judged(counts_of(grant.applied(new)), None, grant)
            withdrawn = "Batches in which a promise was withdrawn, %", 100 * judged.is_unlike
            yield from ((kind + source, *figure) for figure in (*figures(grant, new), withdrawn))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--level", type=float, default=0.9, help="of both promises (default: 0.9)")
    parser.add_argument("--splits", type=int, default=5, help="default: 5")
    options = parser.parse_intermixed_args()
    splits = read_table_splits(options.folder / "train.csv", options.folder / "val.csv")
    images, found = splits.train.followed_by(splits.val), defaultdict(lambda: defaultdict(list))
    for seed in range(options.splits):
        run = trained(images, seed, options.out / str(seed), options.overrides)
        for column, row, figure in measured(run, options.level):
            found[row][column].append(figure)
    columns = list(found["Answers asked, %"])
    print(f"| Mean (and how many) at {options.level:g} |", *(f"{column} |" for column in columns))
    print("|---|" + "--:|" * len(columns))
    for row, cells in sorted(found.items()):
        means = (f"{np.mean(cells[it]):.1f} ({len(cells[it])})" if cells[it] else "–" for it in columns)
        print(f"| {row} |", *(f"{mean} |" for mean in means))


if __name__ == "__main__":
    main()
