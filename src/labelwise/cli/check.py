"""`labelwise check TABLE`."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from labelwise import console
from labelwise.atomic import to_json
from labelwise.cli.table_options import READING_KEYS, add_table_options, table_options
from labelwise.errors import listed

if TYPE_CHECKING:
    from labelwise.data.label_files.problems import Checked

_KEYS = ("val", "test", "answers", "root", "group", "bands", *READING_KEYS)


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.epilog = (
        "The exit status is 1 if an image is missing or broken, and 2 if the table cannot be read."
    )
    parser.add_argument("table", type=Path, metavar="TABLE", help="a table, an export, or a folder of images")
    add_table_options(parser, _KEYS)
    parser.add_argument("--no-images", action="store_true", help="look at the table alone")
    parser.add_argument("--json", action="store_true", help="print JSON, with every name in full")
    given = parser.parse_intermixed_args(arguments)
    options = table_options(given.options, _KEYS)

    from labelwise.workflows.check import check

    checked = check(given.table, images=not given.no_images, **options)
    print(to_json(asdict(checked)) if given.json else console.printable(_as_text(checked)))
    return int(checked.has_bad_images)


def _as_text(checked: "Checked") -> str:
    lines = []
    for path, notes in checked.reading.items():
        lines.append(path)
        for note in notes:
            if (schema := checked.schema.get(path)) and note == str(schema):
                lines += ["  Schema", *(f"    {part:<11}{text}" for part, text in schema.described().items())]
            else:
                lines.append(f"  {note}")
        lines.append("")
    splits = ", ".join(f"{name} {count:,}" for name, count in checked.splits.items())
    lines.append(f"images: {checked.images:,} ({splits})")
    lines.append(f"labels: {len(checked.labels):,}")
    if checked.labels:
        lines += ["", f"{'present':>9} {'absent':>9} {'unknown':>9}  label"]
    for label in checked.labels:
        present, absent = checked.positives[label], checked.negatives[label]
        lines.append(f"{present:9,} {absent:9,} {checked.images - present - absent:9,}  {label}")
    lines += ["", "Problems:" if checked.problems else "No problems found."]
    for problem in checked.problems:
        lines.append(f"- {problem.message}")
        if problem.items:
            lines.append(f"  {listed(problem.items, 10)}")
    return "\n".join(lines)
