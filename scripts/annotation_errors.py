"""How well `labelwise review` finds annotation errors, beside cleanlab on the same probabilities.

    python scripts/annotation_errors.py RUN [--known corrections.csv]

With --known, a table of real errors with the columns image and label, it counts those in the list's top.
Otherwise it removes 5 % of the positive training cells and adds as many false ones, cross-fits heads on
those labels, and prints the ranking's average precision, and the precision and recall of the errors that are
called likely. cleanlab is left out unless it is installed.
"""

import argparse
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from labelwise.data.manifest import ABSENT, PRESENT
from labelwise.metrics.annotation import error_log_odds
from labelwise.review.annotations import own_images
from labelwise.review.judge import Judge
from labelwise.runs.folder import RunFolder

SHARE = 0.05


def corrupted(targets, seed, by_frequency):
    random, cells = np.random.default_rng(seed), targets.flatten()
    present, absent = np.flatnonzero(cells == PRESENT), np.flatnonzero(cells == ABSENT)
    count = round(SHARE * len(present))
    weights = (targets == PRESENT).sum(0)[absent % targets.shape[1]] if by_frequency else np.ones(len(absent))
    cells[random.choice(present, count, replace=False)] = ABSENT
    cells[random.choice(absent, count, replace=False, p=weights / weights.sum())] = PRESENT
    return cells.reshape(targets.shape)


def suspicions(evidence):
    """Each ranking's name, and its score for every cell."""
    yield "labelwise", np.nan_to_num(error_log_odds(evidence.calibrated, evidence.targets), neginf=-1e3)
    if find_spec("cleanlab"):
        from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

        labels = [np.flatnonzero(row == PRESENT).tolist() for row in evidence.targets]
        yield "cleanlab", -get_label_quality_scores_per_class(labels, evidence.calibrated.astype(float))


def count_known(judge, table, top):
    evidence, known = own_images(judge)[0], pd.read_csv(table)
    rows = pd.Index(evidence.names).get_indexer(known.image)
    columns = pd.Index(evidence.labels).get_indexer(known.label)
    if min(*rows, *columns) < 0:
        raise SystemExit(f"{table} names images or labels that the run lacks.")
    cells = np.ravel_multi_index((rows, columns), evidence.targets.shape)
    for name, suspicion in suspicions(evidence):
        listed = np.argsort(-suspicion, axis=None, kind="stable")[:top]
        print(f"{name}: {np.isin(cells, listed).sum()} of {len(cells)} in the top {top}")


def find_injected(judge, seeds):
    for by_frequency, title in enumerate(("evenly", "by each label's frequency")):
        found = defaultdict(list)
        for seed in range(seeds):
            targets = corrupted(judge.train.targets, seed, by_frequency)
            wrong = (targets != judge.train.targets).ravel()
            for name, suspicion in suspicions(judge.training_images(targets)):
                found[name].append(average_precision_score(wrong, suspicion.ravel()))
                if name == "labelwise":
                    found["likely: precision"].append(wrong[suspicion.ravel() > 0].mean())
                    found["likely: recall"].append((suspicion.ravel()[wrong] > 0).mean())
        figures = (f"{name} {np.mean(each):.3f} ± {np.std(each, ddof=1):.3f}" for name, each in found.items())
        print(f"False labels added {title}: {', '.join(figures)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--known", type=Path, help="a table of real errors")
    parser.add_argument("--top", type=int, default=400, help="the list's length, for --known (default: 400)")
    parser.add_argument("--seeds", type=int, default=3, help="corruptions to average over (default: 3)")
    options = parser.parse_args()
    judge = Judge(RunFolder.finished(options.run))
    if options.known:
        count_known(judge, options.known, options.top)
    else:
        find_injected(judge, options.seeds)


if __name__ == "__main__":
    main()
