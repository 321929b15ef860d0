"""`labelwise select RUN IMAGES... --count N`"""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = (
        "Prints one image a line, the highest epistemic uncertainty first, and passes over near-duplicates. "
        "A broken image is named and skipped, and the exit status is then 1."
    )
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    parser.add_argument("--count", metavar="N", type=int, required=True, help="how many images to choose")
    options = parser.parse_intermixed_args(arguments)

    from labelwise.workflows.select import select

    return select(options.run, options.images, options.count).show()
