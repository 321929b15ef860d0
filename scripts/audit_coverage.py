"""How often the intervals of `labelwise audit` hold the truth, and how wide they are, as a Markdown table.

    python scripts/audit_coverage.py [RUN...]

Without runs it simulates batches. With runs it audits each one's validation images, as they are and blurred.
A blurred batch is also repeated under new names, so that the sample is a small part of it. The labels' truth
answers the questions. An interval counts where there is a share to hold: a tag, or an image with the label.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ImageFilter
from scipy.special import expit

from labelwise.audit import bounds
from labelwise.audit.findings import strata_of
from labelwise.audit.sample import DEFAULT_COUNT, Batch
from labelwise.data.images import open_image
from labelwise.data.tags.stretch import ASK, NO, YES, Tags

SIMULATED_IMAGES, REPEATS, BLUR_RADIUS = 4000, 20, 2

recall_interval = cache(bounds.recall)


@dataclass(frozen=True)
class Case:
    """The arrays are images × labels."""

    name: str
    truth: np.ndarray
    probability: np.ndarray
    decision: np.ndarray
    count: int = DEFAULT_COUNT
    skips_errors: bool = False  # The person leaves out half of the rows that the model has wrong

    def repeated(self) -> "Case":
        arrays = (np.tile(each, (REPEATS, 1)) for each in (self.truth, self.probability, self.decision))
        return Case(f"{self.name}, × {REPEATS}", *arrays)

    def tags(self) -> list[Tags]:
        images, labels = ([str(number) for number in range(size)] for size in self.truth.shape)
        places = np.indices(self.truth.shape).reshape(2, -1)
        return [Tags(images, labels, *places, self.decision.ravel(), self.probability.ravel())]


def simulated(labels: int) -> Iterator[Case]:
    """Each label is a batch of its own."""
    random, shape = np.random.default_rng(0), (SIMULATED_IMAGES, labels)

    def case(name: str, rate: float, present: float, absent: float = -5) -> Case:
        truth = random.random(shape) < rate
        logits = np.where(truth, present, absent) + random.normal(0, 2, shape)
        return Case(name, truth, expit(logits).astype(np.float32), np.where(logits > 0, YES, NO))

    yield (sharp := case("A fifth have the label", 0.2, 3))
    yield replace(sharp, name="The same, --count 200", count=200)
    yield (blurred := case("The same, blurred", 0.2, 0.5))
    yield replace(blurred, name="Blurred, --count 200", count=200)
    yield replace(blurred, name="Blurred, errors skipped", skips_errors=True)
    is_asked = abs(blurred.probability - 0.5) < 0.3
    yield replace(blurred, name="Blurred, with asks", decision=np.where(is_asked, ASK, blurred.decision))
    upside_down = np.where(blurred.decision == NO, 0.5 - blurred.probability, blurred.probability)
    yield replace(blurred, name="Misses have the lowest probabilities", probability=upside_down)
    yield case("1 % have the label", 0.01, 3)
    yield case("Half have it, and the model guesses", 0.5, 0, 0)


def real(path: Path, images: int) -> Iterator[Case]:
    import labelwise
    from labelwise.runs.folder import RunFolder

    val = RunFolder.finished(path).predictions("val", features=False)
    yield Case(path.name, val.targets == 1, val.probability, np.where(val.predicted, YES, NO))
    rows = np.random.default_rng(0).permutation(len(val))[:images]
    pictures = [
        open_image(val.manifest.path(row)).filter(ImageFilter.GaussianBlur(BLUR_RADIUS)) for row in rows
    ]
    result = labelwise.load(path).predict(pictures, 0, precision=0.9, recall=0.9, per_label=False)
    guessed = np.where(result.columns["predicted"], YES, NO)
    yield (blurred := Case(f"{path.name}, blurred", val.targets[rows] == 1, result.probability, guessed))
    yield blurred.repeated()
    promised = np.select([result.decision == "yes", result.decision == "ask"], [YES, ASK], NO)
    yield replace(blurred, name=f"{blurred.name}, promised", decision=promised).repeated()


def measure(case: Case, audits: int) -> list[str]:
    tags, truth = case.tags(), case.truth
    batch, tagged, present = Batch.surveyed(lambda: tags, case.name), case.decision == YES, truth.sum(0)
    found: dict[str, list[tuple[float, float, float]]] = {"precision": [], "recall": []}
    for seed in range(math.ceil(audits / truth.shape[1])):
        sample = batch.draw(case.count, seed)
        values = truth[sample.images.astype(int), sample.label_of].astype(np.int8)
        if case.skips_errors:
            is_error = (values == 1) != (sample.stratum == YES)
            values[is_error & (np.random.default_rng(seed).random(len(values)) < 0.5)] = -1
        for label, strata in enumerate(strata_of(sample, values).values()):
            if tagged[:, label].any():
                share = truth[tagged[:, label], label].mean()
                found["precision"].append((share, *bounds.precision(strata[YES])))
            if present[label]:
                share = (case.decision[truth[:, label], label] != NO).mean()
                found["recall"].append((share, *recall_interval(tuple(strata), NO)))
    cells = [case.name, f"{len(truth):,}"]
    for share, low, high in (np.reshape(each, (-1, 3)).T for each in found.values()):
        covered = (low <= share) & (share <= high)
        figures = [
            f"{100 * share.mean():.0f}",
            f"{100 * covered.mean():.1f}",
            f"{100 * (high - low).mean():.0f}",
        ]
        cells += [f"{len(share):,}", *figures]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="*")
    parser.add_argument("--audits", type=int, default=500, help="of one label, in each row (default: 500)")
    parser.add_argument("--blurred", type=int, default=200, help="images of each run (default: 200)")
    options = parser.parse_args()
    figures = ("intervals", "true, %", "covered, %", "width, points")
    print(
        "| Batch | Images |", *(f"{name}: {each} |" for name in ("Precision", "Recall") for each in figures)
    )
    print("|---|" + "--:|" * 9)
    cases = (case for run in options.runs for case in real(run, options.blurred))
    for case in cases if options.runs else simulated(options.audits):
        print("|", " | ".join(measure(case, options.audits)), "|", flush=True)


if __name__ == "__main__":
    main()
