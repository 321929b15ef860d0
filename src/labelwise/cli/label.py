"""`labelwise label`."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from functools import partial
from pathlib import Path

from labelwise.cli.table_options import READING_KEYS, table_options
from labelwise.errors import LabelwiseError

_SOURCE_KEYS = ("root", "group", *READING_KEYS)
_REFUSED = {
    "data": "Name the table with --table.",
    "data.train": "Name the table with --table.",
}
_EPILOG = """\
It prints an address to open in a browser, and listens on 127.0.0.1 alone. Every answer is
saved at once. Ctrl-C stops, and the same command goes on. "Finish" in the page trains the
tagger into a run folder, TABLE-run by default, and offers the final tags as a table or as XMP.

A table that the app did not begin is only read: its labels and the new answers go to
TABLE-labelled.csv. docs/label.md has the rest, and docs/app.md the HTTP interface."""


def main(parser: ArgumentParser, arguments: list[str]) -> int:
    parser.epilog, parser.formatter_class = _EPILOG, RawDescriptionHelpFormatter
    parser.add_argument("images", metavar="IMAGES", type=Path, help="a folder of images")
    parser.add_argument(
        "--table",
        metavar="TABLE",
        type=Path,
        required=True,
        help="a new CSV file for the labels, or a table in any format to start from",
    )
    parser.add_argument(
        "--labels", metavar="NAMES", help='to begin with, as for `tag`: "dog,red kite", or a file'
    )
    parser.add_argument(
        "--tags",
        metavar="TAGS",
        type=Path,
        help="what `predict` or `tag` wrote, to answer its asks and audit it",
    )
    parser.add_argument("--port", metavar="N", type=int, default=0, help="default: any that is free")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="as for `labelwise train experiment=tagger`, such as backbone=dinov2_base, hydra.run.dir=RUN, "
        "or data.group=COLUMN and data.blank=absent for how TABLE is read",
    )
    given = parser.parse_intermixed_args(arguments)
    for word in given.overrides:
        key, equals, _ = word.partition("=")
        if key in _REFUSED or not equals:
            raise LabelwiseError(f"{word} cannot be used here. {_REFUSED.get(key, 'IMAGES is one folder.')}")
    of_source = [
        word for word in given.overrides if word.startswith(tuple(f"data.{k}=" for k in _SOURCE_KEYS))
    ]

    from labelwise.cli.overrides import composed, plain, plain_errors
    from labelwise.cli.summary import print_results
    from labelwise.config import Settings
    from labelwise.labelling.answer_files import table_for
    from labelwise.labelling.run_folders import RunFolders
    from labelwise.runs.folder import RunFolder
    from labelwise.workflows.label import Job, label

    table = table_for(given.table)
    words = ["experiment=tagger", f"data.train={table}", "data.missing=skip"]
    words += [word for word in given.overrides if word not in of_source]
    with plain_errors():
        config = composed("config", words)
        has_folder = any(word.startswith("hydra.run.dir=") for word in words)
        folder = RunFolder(Path(config.hydra.run.dir).absolute()) if has_folder else None
        job = Job(Settings.parse(plain(config)), words, RunFolders(table, folder))
    options = {"port": given.port, "labels": given.labels, "tags": given.tags}
    reading, announce = table_options(of_source, _SOURCE_KEYS), partial(print, flush=True)
    if tagger := label(given.images, given.table, job, announce, reading=reading, **options):
        print_results(tagger.run)
        print(f"Label table: {table}", "Next, tag new images, or see what to doubt:", sep="\n")
        print(*(f"  {command}" for command in tagger.commands), sep="\n")
    return 0
