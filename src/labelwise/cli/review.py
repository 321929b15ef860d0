"""`labelwise review`."""

from argparse import ArgumentParser
from pathlib import Path

from labelwise.cli.verb import BROKEN_IMAGES, add_run, run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = BROKEN_IMAGES
    add_run(parser)
    images = "label tables, folders or image files (default: the run's own images)"
    parser.add_argument("images", metavar="TABLE_OR_IMAGES", type=Path, nargs="*", help=images)
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        default="review.html",
        help="a page (default: review.html), or a .csv table of the likely annotation errors",
    )
    top = "the most cards of each list (default: 200); for a table, so many rows, likely errors or not"
    parser.add_argument("--top", metavar="N", type=int, help=top)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    return run_workflow(parser, arguments)
