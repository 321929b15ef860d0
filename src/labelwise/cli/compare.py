"""`labelwise compare RUN_A RUN_B`."""

import argparse
import math
from itertools import islice
from pathlib import Path
from typing import Any

from labelwise import console
from labelwise.atomic import to_json
from labelwise.errors import listed

_LABELS_SHOWN = 10
_HEADINGS = ("A", "B", "B - A", "95% interval", "")


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument(
        "a", metavar="RUN_A", type=Path, help="a finished run, or a folder in its evaluations"
    )
    parser.add_argument("b", metavar="RUN_B", type=Path, help="another; differences are B minus A")
    parser.add_argument("--split", choices=("val", "test"), help="this split alone, and not both")
    parser.add_argument("--json", action="store_true", help="print JSON, with every label")
    given = parser.parse_args(arguments)

    from labelwise.workflows.compare import compare

    found = compare(given.a, given.b, given.split)
    _warn_of(found["left_out"])
    if given.json:
        print(to_json(found))
    else:
        print(f"A: {given.a}\nB: {given.b}")
        print(f"On {found['images']:,} images that neither trained on, and {found['labels']:,} labels.\n")
        _print_tables(found)
    return 0


def _warn_of(left_out: dict[str, Any]) -> None:
    for run in "ab":
        if count := left_out[f"images_only_in_{run}"]:
            console.note(f"Left out, being held out by {run.upper()} alone: {count:,} of its images.")
        if names := left_out[f"labels_only_in_{run}"]:
            console.warn(f"Left out, being labels of {run.upper()} alone: {listed(names)}.")
    if count := left_out["disputed_cells"]:
        console.warn(f"The runs' tables disagree on {count:,} of the cells, which count for neither.")


def _print_tables(found: dict[str, Any]) -> None:
    from labelwise.cli.summary import print_table, title_of

    figures = {
        title_of(name): _cells(found["a"][name], found["b"][name], found[name], rises=name != "nll")
        for name in found["a"]
    }
    print_table("figure", _HEADINGS, figures)
    moved = {
        label: [f"{entry['positives']:,}", *_cells(entry["a"], entry["b"], entry)]
        for label, entry in islice(found["per_label"].items(), _LABELS_SHOWN)
        if entry["difference"]
    }
    if moved:
        print_table("AP moved most", ("positives", *_HEADINGS), moved)
    print("The intervals cover the choice of images, and not of seeds.")


def _cells(a: float, b: float, entry: dict[str, float], *, rises: bool = True) -> list[str]:
    """`rises` if more of the figure is better."""
    low, high = entry["low"], entry["high"]
    interval = "too few" if math.isnan(low) else f"{low:+.4f} to {high:+.4f}"
    verdict = f"{'B' if (low > 0) == rises else 'A'} better" if low > 0 or high < 0 else ""
    return [f"{a:.4f}", f"{b:.4f}", f"{entry['difference']:+.4f}", interval, verdict]
