"""`labelwise report`."""

from argparse import ArgumentParser
from pathlib import Path

from labelwise.cli.verb import run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument(
        "paths", metavar="RUN_OR_SWEEP", type=Path, nargs="+", help="a run, or a folder of runs"
    )
    out = "the folder to write; an earlier report is replaced"
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help=out)
    overwrite = "also replace files that no report wrote, or that you edited"
    parser.add_argument("--overwrite", action="store_true", help=overwrite)
    paper = "show the paper's figures and claims, as for one of its experiments"
    parser.add_argument("--paper", action="store_true", help=paper)
    return run_workflow(parser, arguments)
