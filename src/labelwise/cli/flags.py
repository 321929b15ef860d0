"""The verbs whose flags are simply the arguments of their workflow."""

from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from labelwise import console

_BROKEN = "A broken image is named and skipped, and the exit status is then 1."


def _predict(parser: ArgumentParser) -> None:
    parser.epilog = _BROKEN
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help=".csv, .parquet or .jsonl")
    rate = "the share of ordinary images that is_ood flags (default: the run's)"
    parser.add_argument("--false-alarm-rate", metavar="RATE", type=float, help=rate)
    parser.add_argument("--device", default="auto", help="auto (default), cpu, mps, cuda or cuda:N")
    parser.add_argument("--float32", action="store_true", help="on CUDA, do not predict in float16")
    where = "also write a picture of where each predicted label is, into this folder"
    parser.add_argument("--heatmaps", metavar="DIR", type=Path, help=where)
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, and pictures in DIR")


def _review(parser: ArgumentParser) -> None:
    parser.epilog = _BROKEN
    images = "label tables, folders or image files (default: the run's own images)"
    parser.add_argument("images", metavar="TABLE_OR_IMAGES", type=Path, nargs="*", help=images)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="review.html", help="default: review.html"
    )
    parser.add_argument(
        "--top", metavar="N", type=int, default=200, help="cards from each list (default: 200)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def _select(parser: ArgumentParser) -> None:
    order = (
        "Prints one image a line, the highest epistemic uncertainty first, and passes over near-duplicates."
    )
    parser.epilog = f"{order} {_BROKEN}"
    parser.add_argument("images", metavar="IMAGES", type=Path, nargs="+", help="files, folders or a table")
    parser.add_argument("--count", metavar="N", type=int, required=True, help="how many images to choose")


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", type=Path, default="model.onnx", help="default: model.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def _report(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="RUN_OR_SWEEP", type=Path, nargs="+", help="a run, or a folder of runs"
    )
    out = "the folder to write; an earlier report is replaced"
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help=out)
    overwrite = "also replace files that no report wrote, or that you edited"
    parser.add_argument("--overwrite", action="store_true", help=overwrite)


FLAGS = {"predict": _predict, "review": _review, "select": _select, "export": _export, "report": _report}


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    verb = parser.prog.split()[-1]
    if verb != "report":
        parser.add_argument("run_path", metavar="RUN", type=Path, help="a run folder")
    FLAGS[verb](parser)
    options = vars(parser.parse_intermixed_args(arguments))
    options.pop("config_dir", None)
    outcome = getattr(import_module(f"labelwise.workflows.{verb}"), verb)(**options)
    print(outcome.text)
    if skipped := outcome.given - outcome.read:
        console.warn(f"Skipped {skipped:,} of {outcome.given:,} images, named above.")
    return 1 if skipped else 0
