"""`labelwise VERB`. A verb's module is imported only when it is called, which keeps `--help` quick."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from labelwise import plugins
from labelwise.errors import LabelwiseError
from labelwise.runtime.host import keep_freed_memory, tune_torch

# Each has a module here with `main(parser, arguments) -> exit status`.
VERBS = {
    "tag": "tag images from the labels' names alone, with no training",
    "train": "train a model, or with -m a sweep; takes Hydra overrides",
    "evaluate": "evaluate a run or a sweep again, on other data or against OOD sets",
    "report": "write tables, figures and an HTML page for runs and sweeps",
    "compare": "measure run B minus run A, with paired intervals",
    "score": "compute mAP, CF1, OF1 and the like for any model's scores",
    "check": "show how a label table is read, and what is wrong with it",
    "predict": "write probabilities and uncertainties for images",
    "audit": "measure a batch's tags, by your answers to a random sample of them",
    "convert": "write any labels or tags as one plain table, or as XMP keywords beside the pictures",
    "review": "write a page of the predictions, annotations and images to doubt",
    "select": "choose the images to label next",
    "label": "label images in a browser, with few answers, and train a tagger on them",
    "export": "write a run's model as ONNX",
    "cache": "show the size of the caches, or clear them",
}
_MAY_NEED_OWN_CODE = ("train", "evaluate", "predict", "review", "select", "label", "export")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="labelwise",
        description="Multi-label image classification that says, for each label, how sure it is and why.",
    )
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for verb, summary in VERBS.items():
        verbs.add_parser(verb, help=summary, add_help=False)
    return parser


def _skip_last_collections(verb: str) -> None:
    """They take most of a second. But a user's object may count on them to flush its file."""
    if verb not in _MAY_NEED_OWN_CODE or (verb == "predict" and not plugins.has_located_own_code()):
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    verb = _parser().parse_args(arguments[:1]).verb
    own_code = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    if verb in _MAY_NEED_OWN_CODE:
        own_code.add_argument("--config-dir", "-cd", metavar="DIR", help="a folder with code of your own")
    parser = argparse.ArgumentParser(f"labelwise {verb}", description=VERBS[verb], parents=[own_code])
    keep_freed_memory()
    tune_torch()
    gc.set_threshold(50_000)  # Or the collector walks torch's objects again and again during imports.
    atexit.register(_skip_last_collections, verb)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows a pipe would refuse most label names.
    try:
        config_dir = getattr(own_code.parse_known_args(arguments[1:])[0], "config_dir", None)
        with plugins.importing_from(config_dir, working_folder=verb in ("train", "evaluate")):
            status: int = import_module(f"labelwise.cli.{verb}").main(parser, arguments[1:])
    except LabelwiseError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants; without this Python complains again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
