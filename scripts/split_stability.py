"""How much of the automatic validation split outlasts a change to its table, for docs/data-checks.md.

Usage: python scripts/split_stability.py TABLE...
"""

import sys

import numpy as np

from labelwise.data.table.label_table import read_label_table
from labelwise.data.validation_split import lasting_names, validation_rows

TRIALS, CORRECTED = 20, 0.03


def held_out(images, present):
    return validation_rows(images, present.astype(np.int8), lasting_names(images), np.arange(len(images)))


def trial(manifest, size, random):
    rows = random.permutation(len(manifest))[:size]
    images, present = manifest.images[rows], manifest.targets[rows] == 1
    held, labels = held_out(images, present), present.shape[1]

    swapped, positives = present.copy(), np.argwhere(present)
    for row, label in random.permutation(positives)[: round(CORRECTED * len(positives))]:
        swapped[row, label], swapped[row, random.integers(labels)] = False, True
    edited, rows = present.copy(), random.permutation(size)[: round(CORRECTED * size)]
    edited[rows] = present[random.integers(size, size=len(rows))]
    flipped = present ^ (random.random(present.shape) < CORRECTED)
    fewer = round(size / 1.1)

    on_both_sides = (present[held].any(0) & present[~held].any(0))[present.sum(0) > 1]
    stays = [held_out(images, each)[held].mean() for each in (swapped, edited, flipped)]
    grown = held[:fewer][held_out(images[:fewer], present[:fewer])].mean()
    return held.mean(), on_both_sides.mean(), *stays, grown


if __name__ == "__main__":
    for path in sys.argv[1:]:
        manifest = read_label_table(path, find_images=False).manifest
        for size in (len(manifest), 300, 100):
            found = 100 * np.array(
                [trial(manifest, size, np.random.default_rng(seed)) for seed in range(TRIALS)]
            )
            means, worst = found.mean(0), found.min(0)
            stays = [f"{mean:.1f} ({least:.0f})" for mean, least in zip(means[2:], worst[2:], strict=True)]
            print("", path, f"{size:,}", f"{means[0]:.0f}", f"{means[1]:.1f}", *stays, "", sep=" | ")
