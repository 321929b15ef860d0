"""`labelwise report RUN_OR_SWEEP... --out DIR`."""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="RUN_OR_SWEEP",
        help="a run's folder, or a folder with runs in it",
    )
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="the folder to write; an earlier report is replaced",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that no report wrote, or that you edited"
    )
    options = parser.parse_intermixed_args(arguments)

    from labelwise.workflows.report import report

    print(report(options.paths, options.out, overwrite=options.overwrite))
    return 0
