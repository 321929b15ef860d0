"""How well the review page's annotation list finds errors that were put there on purpose.

    python scripts/annotation_errors.py RUN

Removes 5 % of the run's positive training cells and adds as many false ones, cross-fits heads on the
corrupted labels as `labelwise review` does, and prints the average precision of its list. With cleanlab
installed, its multi-label ranking of the same probabilities stands beside that.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.metrics import average_precision_score

from labelwise.data.manifest import ABSENT, PRESENT
from labelwise.review.cross_fit import cross_fit, unbiased_features
from labelwise.review.ranking import likely_errors
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model

SHARE = 0.05


def corrupted(targets, seed, by_frequency):
    random, cells = np.random.default_rng(seed), targets.flatten()
    present, absent = np.flatnonzero(cells == PRESENT), np.flatnonzero(cells == ABSENT)
    count = round(SHARE * len(present))
    weights = (targets == PRESENT).sum(0)[absent % targets.shape[1]] if by_frequency else np.ones(len(absent))
    cells[random.choice(present, count, replace=False)] = ABSENT
    cells[random.choice(absent, count, replace=False, p=weights / weights.sum())] = PRESENT
    return cells.reshape(targets.shape)


def labelwise_suspicion(probability, targets):
    """For each cell and each image, from the list itself. What it leaves out ties for last."""
    fixes = likely_errors(probability, probability, targets, top=targets.size)
    cells = np.zeros(targets.shape)
    for place, fix in enumerate(fixes):
        cells[fix.row, list(fix.changes)] = len(fixes) - place
    return cells, cells.max(1)


def cleanlab_suspicion(probability, targets):
    from cleanlab.multilabel_classification import rank

    labels = [np.flatnonzero(row == PRESENT).tolist() for row in targets]
    return (
        -rank.get_label_quality_scores_per_class(labels, probability),
        -rank.get_label_quality_scores(labels, probability),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="corruptions to average over")
    parser.add_argument("--by-frequency", action="store_true", help="add common labels more often")
    options = parser.parse_args()

    run = RunFolder.finished(options.run)
    settings, train = run.settings(), run.predictions("train")
    fine_tuned = None if settings.recipe.frozen else settings.backbone
    features, note = unbiased_features(fine_tuned, load_model(run.path)[0], train)
    rankings = {"labelwise": labelwise_suspicion}
    if find_spec("cleanlab"):
        rankings["cleanlab"] = cleanlab_suspicion
    found = defaultdict(list)
    for seed in range(options.seeds):
        targets = corrupted(train.targets, seed, options.by_frequency)
        wrong = targets != train.targets
        judged = cross_fit(replace(train.manifest, targets=targets), features, settings.seed)
        probability = expit(judged.logits.astype(np.float64))
        for name, suspicion in rankings.items():
            cells, images = suspicion(probability, targets)
            pairs = ((wrong.ravel(), cells.ravel()), (wrong.any(1), images))
            found[name].append([average_precision_score(*pair) for pair in pairs])

    print(f"{note} Each corruption changes {wrong.sum():,} cells.")
    print(f"Average precision, mean ± standard deviation over {options.seeds} corruptions:")
    for name, values in found.items():
        (cell, image), (cell_spread, image_spread) = np.mean(values, 0), np.std(values, 0)
        print(f"  {name:10} cells {cell:.3f} ± {cell_spread:.3f}   images {image:.3f} ± {image_spread:.3f}")


if __name__ == "__main__":
    main()
