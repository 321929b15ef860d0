"""`labelwise export`."""

from argparse import ArgumentParser
from pathlib import Path

from labelwise.cli.promise_options import add_promise
from labelwise.cli.verb import add_run, run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    add_run(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, default="model.onnx", help="default: model.onnx")
    add_promise(parser, "output")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    return run_workflow(parser, arguments)
