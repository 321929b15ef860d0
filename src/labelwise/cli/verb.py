"""What the verbs share whose flags are simply the arguments of their workflow."""

from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from labelwise import console

BROKEN_IMAGES = "A broken image is named and skipped, and the exit status is then 1."


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run_path", metavar="RUN", type=Path, help="a run folder")


def run_workflow(parser: ArgumentParser, arguments: list[str]) -> int:
    """Call the workflow that has the verb's name, and print its `Outcome`."""
    verb = parser.prog.split()[-1]
    options = vars(parser.parse_intermixed_args(arguments))
    options.pop("config_dir", None)
    outcome = getattr(import_module(f"labelwise.workflows.{verb}"), verb)(**options)
    print(outcome.text)
    if skipped := outcome.given - outcome.read:
        console.warn(f"Skipped {skipped:,} of {outcome.given:,} images, named above.")
    return 1 if skipped else 0
