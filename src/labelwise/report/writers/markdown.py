"""The whole report as GitHub's Markdown."""

import re
from collections.abc import Sequence

from labelwise.report.section import Section, Table
from labelwise.report.writers.grid import Grid

# An underscore inside a word is plain already, and config keys are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<|~$&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_BLOCK_START = re.compile(r"^(\d*)([#>+=-]|(?<=\d)[.)])")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _paragraph(text: str) -> str:
    return _BLOCK_START.sub(r"\1\\\2", escaped(text))


def report_markdown(title: str, preface: Sequence[str], sections: Sequence[Section]) -> str:
    blocks = [f"# {escaped(title)}", *map(_paragraph, preface)]
    for section in sections:
        blocks += [f"## {escaped(section.title)}", _paragraph(section.introduction)]
        blocks += map(_paragraph, section.paragraphs)
        for table in section.tables:
            blocks += _table(table)
        for plot in section.plots:
            blocks += [f"![{plot.name}](figures/{plot.name}.png)", _paragraph(plot.caption)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: Table) -> list[str]:
    grid = Grid(table)
    alignment = ["--:" if numeric else "---" for numeric in grid.is_numeric]
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (grid.names, alignment, *grid.rows)]
    notes = [f"- {_paragraph(note)}" for note in grid.notes]
    return [_paragraph(table.caption), "\n".join(lines), "\n".join(notes)]
