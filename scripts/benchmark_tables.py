"""The benchmark's figures with the data sets side by side, as the Markdown tables of docs/results.md.

    python scripts/benchmark_tables.py outputs/benchmark

± is half of the 95 % interval over images and seeds. A set with a labelled test split is measured on that.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from labelwise.metrics.intervals import Statistic, paired_interval
from labelwise.metrics.ood import fpr95
from labelwise.metrics.ranking import Array
from labelwise.metrics.resampled import NAMES, figures_of
from labelwise.model.assessment import Assessment
from labelwise.paper.studies.findings import find_studied, shown
from labelwise.report import titles
from labelwise.report.runs import UNITS, Group, Run, find_runs, grouped
from labelwise.report.section import Number

RESAMPLES = 300
NEAR = "held_out_labels"
FIGURES = {"map": "mAP", "image_ap": "Per-image AP", "cf1": "CF1", "of1": "OF1"}
AGAINST_REFITS = {
    "ρ": ("all", "rank_correlation"),
    "Size": ("all", "size"),
    "Size, rare labels": ("rare", "size"),
}

Row = dict[str, str]

ood_scores = cache(Run.ood_scores)


def chosen(groups: Sequence[Group], recipe: str, *, near_ood: bool = False) -> list[Group]:
    return [
        group
        for group in groups
        if group.settings["recipe.name"] == recipe and bool(group.settings.get("data.near_ood")) == near_ood
    ]


def data_name(group: Group) -> str:
    return str(group.settings["data.name"])


def head_name(group: Group) -> str:
    return str(group.settings.get("head.name", "pooled"))


def measured(group: Group) -> tuple[Array, Assessment]:
    """Each seed's logits, and the images that they are of."""
    splits = [
        run.folder.predictions(run.folder.in_distribution_split, features=False) for run in group.finished
    ]
    return np.stack([split.logits for split in splits]), splits[0]


def figure(name: str, logits: Array, images: Assessment) -> Statistic:
    seeds, place = [figures_of(each, images.targets) for each in logits], NAMES.index(name)
    return lambda rows: np.array([each(np.bincount(rows, minlength=len(images)))[place] for each in seeds])


def in_points(statistic: Statistic, units: Sequence[Array], sign: str = "") -> str:
    found = paired_interval(statistic, units, RESAMPLES)
    return f"{100 * found.value:{sign}z.1f} ± {100 * (found.high - found.value):.1f}".replace("-", "−")


def value(name: str, logits: Array, images: Assessment) -> str:
    return in_points(figure(name, logits, images), [images.units])


def gain(name: str, logits: Array, baseline: Array, images: Assessment) -> str:
    ours, theirs = figure(name, logits, images), figure(name, baseline, images)
    return in_points(lambda rows: ours(rows) - theirs(rows), [images.units], "+")


def tagger_rows(groups: Sequence[Group]) -> Iterable[Row]:
    heads = {(data_name(group), head_name(group)): group for group in chosen(groups, "tagger")}
    for data in dict.fromkeys(data for data, _ in heads):
        (logits, images), (pooled, _) = measured(heads[data, "spatial"]), measured(heads[data, "pooled"])
        figures = {title: value(name, logits, images) for name, title in FIGURES.items()}
        yield {"Set": data, **figures, "mAP over head=pooled": gain("map", logits, pooled, images)}


def loss_rows(groups: Sequence[Group]) -> Iterable[Row]:
    """BCE's figures, and then each rival's lead over it."""
    rows: dict[str, Row] = {}
    tuned = chosen(groups, "tuned")
    for data in dict.fromkeys(map(data_name, tuned)):
        losses = {titles.loss_title(each.loss): measured(each) for each in tuned if data_name(each) == data}
        baseline, images = losses.pop("BCE")
        rivals = {title: logits for title, (logits, _) in losses.items()}
        rivals["An ensemble of BCE's seeds"] = logit(expit(baseline.astype(float)).mean(0, keepdims=True))
        for name in ("map", "image_ap"):
            cells = {title: gain(name, logits, baseline, images) for title, logits in rivals.items()}
            for title, cell in ({"BCE": value(name, baseline, images)} | cells).items():
                rows.setdefault(title, {"Loss": title})[f"{data}: {FIGURES[name]}"] = cell
    return rows.values()


def false_positives(group: Group, score: str, ood_sets: Sequence[str]) -> str:
    """The mean over the OOD sets. Seeds that held out other labels have other images, resampled apart."""
    sides = [[ood_scores(run, name)[score] for name in (None, *ood_sets)] for run in group.finished]
    apart = bool(group.settings.get("data.near_ood"))
    runs = group.finished if apart else group.finished[:1]
    units = [ood_scores(run, name)[UNITS] for run in runs for name in (None, *ood_sets)]

    def statistic(*rows: Array) -> Array:
        in_turn = cycle(rows)
        drawn = [[side[next(in_turn)] for side in seed] for seed in sides]
        return np.array([np.mean([fpr95(inside, each) for each in outside]) for inside, *outside in drawn])

    return in_points(statistic, units)


def ood_rows(groups: Sequence[Group]) -> Iterable[Row]:
    """Far OOD on the tuned Type II probe, and near OOD on the tagger."""
    rows: dict[str, Row] = {}
    far = [group for group in chosen(groups, "tuned") if group.loss == "typeii"]
    for kind, models in {"far": far, "near": chosen(groups, "tagger", near_ood=True)}.items():
        for group in models:
            found = group.finished[0].metric("ood")
            sets = [name for name in found if (name == NEAR) == (kind == "near")]
            for score in found[sets[0]]:
                row = rows.setdefault(score, {"Score": titles.score_title(score)})
                row[f"{kind}: {data_name(group)}"] = false_positives(group, score, sets)
    return rows.values()


def estimator_rows(groups: Sequence[Group]) -> Iterable[Row]:
    for group in chosen(groups, "tagger"):
        for model in find_studied([group], "uncertainty"):
            for name, found in model.under("refits", "estimators").items():
                shares = zip(
                    *(model.each("epistemic_share", part, name) for part in ("0.25", "1.0")), strict=True
                )
                fall = Number.over_seeds((1 - after / before for before, after in shares), 0, 100)
                yield (
                    {"Set": data_name(group), "Head": head_name(group), "Estimator": shown(name)}
                    | {title: str(found.mean(*keys)) for title, keys in AGAINST_REFITS.items()}
                    | {"Fall, %": str(fall)}
                    | {
                        f"Coverage, {world}, {labels}": str(
                            model.mean(
                                "generated",
                                world,
                                "estimators",
                                name,
                                "coverage",
                                labels,
                                digits=0,
                                scale=100,
                            )
                        )
                        for world in ("narrow", "wide")
                        for labels in ("common", "rare")
                    }
                )


def prior_rows(groups: Sequence[Group]) -> Iterable[Row]:
    for group in chosen(groups, "tagger"):
        for model in find_studied([group], "uncertainty"):
            default = np.array(model.each("calibration_prior", "1"))
            yield {"Set": data_name(group), "Head": head_name(group)} | {
                name: f"{100 * (np.array(found.seeds) / default - 1).mean():+z.1f}"
                for name, found in model.under("calibration_prior").items()
            }


TABLES: dict[str, Callable[[Sequence[Group]], Iterable[Row]]] = {
    "The tagger": tagger_rows,
    "The losses": loss_rows,
    "FPR95": ood_rows,
    "The estimators": estimator_rows,
    "Log loss with the calibration's prior multiplied, in % over the default's": prior_rows,
}


def markdown(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sweep", type=Path)
    groups = grouped(find_runs([parser.parse_args().sweep])[0])
    for title, rows_of in TABLES.items():
        if rows := list(rows_of(groups)):
            print(f"## {title}\n\n{markdown(rows)}\n", flush=True)


if __name__ == "__main__":
    main()
