"""`labelwise export RUN --out model.onnx`"""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("--out", metavar="FILE", type=Path, default="model.onnx", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    options = parser.parse_args(arguments)

    from labelwise.workflows.export import export

    print(export(options.run, options.out, overwrite=options.overwrite))
    return 0
