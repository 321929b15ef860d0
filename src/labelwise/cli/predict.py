"""`labelwise predict RUN IMAGES... --out FILE`"""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = "A broken image is named and skipped, and the exit status is then 1."
    parser.add_argument("run", metavar="RUN", type=Path, help="a run folder")
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help=".csv, .parquet or .jsonl")
    parser.add_argument(
        "--false-alarm-rate",
        metavar="RATE",
        type=float,
        help="the share of ordinary images that is_ood flags (default: the run's)",
    )
    parser.add_argument("--device", default="auto", help="auto (default), cpu, mps, cuda or cuda:N")
    parser.add_argument("--float32", action="store_true", help="on CUDA, do not predict in float16")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    options = parser.parse_intermixed_args(arguments)

    from labelwise.workflows.predict import predict

    flags = {name: getattr(options, name) for name in ("false_alarm_rate", "device", "float32", "overwrite")}
    return predict(options.run, options.images, options.out, **flags).show()
