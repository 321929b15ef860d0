"""`labelwise predict`."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labelwise.cli.promise_options import add_promise
from labelwise.cli.verb import BROKEN_IMAGES, add_run, run_workflow


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    add_run(parser)
    add_images_and_results(parser)
    add_promise(parser, "column")
    rate = "the share of ordinary images that is_ood flags (default: the run's)"
    parser.add_argument("--false-alarm-rate", metavar="RATE", type=float, help=rate)
    with _without_wandb():
        return run_workflow(parser, arguments)


def add_images_and_results(parser: ArgumentParser) -> None:
    parser.epilog = BROKEN_IMAGES
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    formats = ".csv, .parquet or .jsonl; or .json, for Label Studio's pre-annotations"
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help=formats)
    answers = "a person's answers, which take the model's place and are not asked again"
    parser.add_argument("--answers", metavar="FILE", type=Path, help=answers)
    parser.add_argument("--device", default="auto", help="auto (default), cpu, mps, cuda or cuda:N")
    parser.add_argument("--float32", action="store_true", help="do not round to quicker number formats")
    where = "also write a picture of where each predicted label is, into this folder"
    few_or_many = parser.add_mutually_exclusive_group()
    few_or_many.add_argument("--heatmaps", metavar="DIR", type=Path, help=where)
    shards = (
        "make FILE a folder of files with N images each, which torchrun or srun share and a restart keeps"
    )
    few_or_many.add_argument("--shard-size", metavar="N", type=int, help=shards)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, and the heat maps in DIR")


@contextmanager
def _without_wandb() -> Iterator[None]:
    """timm imports wandb if it can, for its own training script, and that takes longer than an image does."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("wandb", None)
    try:
        yield
    finally:
        if modules.get("wandb") is None:
            modules.pop("wandb", None)
