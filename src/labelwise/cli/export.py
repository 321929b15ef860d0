"""`labelwise export RUN --out model.onnx`"""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("--out", metavar="FILE", type=Path, default="model.onnx", help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    options = parser.parse_args(arguments)

    from labelwise.workflows.export import export

    exported = export(options.run, options.out, overwrite=options.overwrite)
    print(f"Wrote {options.out}.")
    print(f"Input: pixels, N×3×{exported.side}×{exported.side}, RGB floats in [0, 1].")
    print(f"Outputs: {', '.join(exported.outputs)}.")
    print(f"Under onnxruntime, the probabilities are within {exported.difference:.1e} of PyTorch's.")
    return 0
