"""`labelwise select`."""

from argparse import ArgumentParser
from pathlib import Path

from labelwise.cli.verb import BROKEN_IMAGES, add_run, run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    order = (
        "Prints one image a line, the highest epistemic uncertainty first, and passes over near-duplicates. "
        "With --questions it prints CSV: add a column value of 1s and 0s, and train with data.answers=FILE."
    )
    parser.epilog = f"{order} {BROKEN_IMAGES}"
    add_run(parser)
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    parser.add_argument("--count", metavar="N", type=int, required=True, help="how many to choose")
    parser.add_argument(
        "--questions",
        action="store_true",
        help="ask about single labels, which teaches more than whole images",
    )
    return run_workflow(parser, arguments)
