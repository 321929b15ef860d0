"""`labelwise convert SOURCE`."""

from argparse import ArgumentParser
from pathlib import Path

from labelwise import console
from labelwise.cli.table_options import READING_KEYS, add_table_options, table_options
from labelwise.errors import LabelwiseError

_KEYS = ("root", "group", *READING_KEYS)


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = (
        "A sidecar that cannot be read or written is named and left alone, and the exit status is then 1."
    )
    sources = "a table, a tool's export, a folder with keywords, or what predict or tag wrote"
    parser.add_argument("source", metavar="SOURCE", type=Path, help=sources)
    add_table_options(parser, _KEYS)
    parser.add_argument("--answers", metavar="FILE", type=Path, help="a person's answers, to lay over it")
    parser.add_argument("--out", metavar="FILE", type=Path, help="write one plain table, as .csv")
    parser.add_argument("--xmp", action="store_true", help="add each picture's labels to its XMP sidecar")
    parser.add_argument("--dry-run", action="store_true", help="count what would change, and write nothing")
    parser.add_argument("--overwrite", action="store_true", help="replace --out")
    given = vars(parser.parse_intermixed_args(arguments))
    if not (given["out"] or given["xmp"]):
        raise LabelwiseError("Pass --out labels.csv for a table, or --xmp for keywords beside the pictures.")
    options = table_options(given.pop("options"), _KEYS)

    from labelwise.workflows.convert import convert

    text, is_whole = convert(**given, **options)  # type: ignore[arg-type]
    print(console.printable(text))
    return int(not is_whole)
