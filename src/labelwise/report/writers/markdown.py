"""The whole report as GitHub's Markdown."""

import re
from collections.abc import Sequence
from textwrap import indent

from labelwise.report.section import Album, LabelList, Plot, Section, Table, Tile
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
        blocks.append(f"## {escaped(': '.join(filter(None, [section.model, section.title])))}")
        blocks.append(section.answer and f"**{escaped(section.answer)}**")
        blocks.append("\n".join([*map(_label_list, section.label_lists), *map(_tile, section.tiles)]))
        blocks += map(_paragraph, [section.introduction, *section.paragraphs])
        blocks.append(indent(section.command, "    "))
        for figure in section.figures:
            blocks += _table(figure) if isinstance(figure, Table) else _plot(figure)
        blocks.append("\n".join(map(_album, section.albums)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _label_list(verdict: LabelList) -> str:
    labels = (f"{label} ({remark})" if remark else label for label, remark in verdict.labels.items())
    return "- " + _paragraph(f"{verdict.name}: {', '.join(labels)}. {verdict.meaning}")


def _tile(tile: Tile) -> str:
    chance = f" By chance: {tile.chance}." if tile.chance else ""
    return "- " + _paragraph(f"{tile.name}: {tile.share} {tile.meaning}.{chance}")


def _plot(plot: Plot) -> list[str]:
    return [f"![{plot.name}](figures/{plot.name}.png)", _paragraph(plot.caption)]


def _album(album: Album) -> str:
    rows = (f"{heading}: {', '.join(each.name for each in row)}." for heading, row in album.rows.items())
    return "- " + _paragraph(f"{album.name}: {album.summary}. {' '.join(rows)}")


def _table(table: Table) -> list[str]:
    grid = Grid(table)
    alignment = ["--:" if numeric else "---" for numeric in grid.is_numeric]
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (grid.names, alignment, *grid.rows)]
    notes = [f"- {_paragraph(note)}" for note in grid.notes]
    return [_paragraph(table.caption), "\n".join(lines), "\n".join(notes)]
