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
        blocks += [f"## {escaped(section.title)}", *map(_paragraph, section.paragraphs)]
        for table in section.tables:
            blocks += _table(table)
        for plot in section.plots:
            blocks += [f"![{plot.name}](figures/{plot.name}.png)", _paragraph(plot.caption)]
    return "\n\n".join(blocks) + "\n"


def _table(table: Table) -> list[str]:
    grid = Grid.of(table)
    headings = [": ".join(filter(None, pair)) for pair in zip(grid.groups, grid.headings, strict=True)]
    lines = [
        [escaped(heading) for heading in headings],
        ["--:" if numeric else "---" for numeric in grid.is_numeric],
        *([escaped(cell.text) for cell in row] for row in grid.rows),
    ]
    notes = [*(f"({letter}) {text}" for letter, text in grid.footnotes.items()), *table.notes]
    blocks = [_paragraph(table.caption), "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return blocks + (["\n".join(f"- {_paragraph(note)}" for note in notes)] if notes else [])
