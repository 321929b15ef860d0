"""`labelwise review RUN [TABLE_OR_IMAGES] --out review.html`"""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = "A broken image is named and skipped, and the exit status is then 1."
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument(
        "images",
        metavar="TABLE_OR_IMAGES",
        type=Path,
        nargs="*",
        help="label tables, folders or image files (default: the run's own images)",
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="review.html", help="default: %(default)s"
    )
    parser.add_argument(
        "--top", metavar="N", type=int, default=200, help="cards from the top of each list (default: 200)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    options = parser.parse_intermixed_args(arguments)

    from labelwise.workflows.review import review

    outcome = review(options.run, options.images, options.out, top=options.top, overwrite=options.overwrite)
    return outcome.show()
