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
        help="a page (default: review.html), or a .csv table of the suspected annotation errors",
    )
    parser.add_argument(
        "--top", metavar="N", type=int, default=200, help="cards from each list, or rows (default: 200)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    return run_workflow(parser, arguments)
