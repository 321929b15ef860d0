"""The corrected tables that the page offers.

The page knows no layout. It holds a table as records of text and, for each image with n suggested fixes,
the records that change under each of the 2ⁿ ways to accept them. A download only joins text.
"""

import base64
import codecs
import csv
import gzip
import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelwise.convert.plain_table import own_cells
from labelwise.data.label_files.named_groups import group_keys
from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.files import WHITESPACE
from labelwise.data.table.label_file import LabelFile
from labelwise.data.table.label_table import LabelTable
from labelwise.data.table.matching import match_labels, unmatched
from labelwise.data.table.messages import override
from labelwise.data.table.own import heading_of
from labelwise.data.table.own_columns import DECIDED
from labelwise.data.table.spreadsheet import as_text
from labelwise.data.table.text import clean, code_of, number
from labelwise.data.table.unpacking import content_of, unpacked
from labelwise.review.cards import fix_name
from labelwise.review.corrections import Changes, TableEditor
from labelwise.review.evidence import Evidence, absolute_paths
from labelwise.review.ranking import Fix

BYTE_ORDER_MARK = "\ufeff"
CELLS = {PRESENT: "1", ABSENT: "0", UNKNOWN: "?"}

_Variant = Callable[[int, Changes], dict[int, str]]  # From an image and its changes, new text by record


@dataclass(frozen=True)
class Download:
    name: str
    advice: str
    folder: Path  # Where it finds its images. The page is not told
    packed: str  # The records as a JSON list, gzipped, in base64
    # For an image, its `fixes` and `variants`: new text by record, where bit i of the index accepts fix i.
    corrections: list[dict[str, Any]]


def downloads(tables: Sequence[LabelFile], evidence: Evidence, fixes: Sequence[Fix]) -> list[Download]:
    """One for each table, or a fresh one where the annotations came from none."""
    if not tables:
        return [_fresh_table(evidence, fixes)] if (evidence.targets != UNKNOWN).any() else []
    paths = [unpacked(table.path).absolute() for table in tables]
    shared = Counter(path.stem for path in paths)
    stems = [path.stem if shared[path.stem] == 1 else f"{path.parent.name}-{path.stem}" for path in paths]
    return [
        _own_table(editor, stem, evidence, fixes)
        if (editor := TableEditor.of(table))
        else _as_plain_table(table, stem, evidence, fixes)
        for table, stem in zip(tables, stems, strict=True)
    ]


def _own_table(editor: TableEditor, stem: str, evidence: Evidence, fixes: Sequence[Fix]) -> Download:
    """The user's table, with every other row and column kept."""
    table, sheet = editor.table, editor.table.sheet
    mark, ending = text_style(table)
    record = record_writer(sheet.delimiter or ",", ending)
    records = [mark, *map(record, sheet.rows)]

    def variant(image: int, changes: Changes) -> dict[int, str]:
        corrected = editor.corrected(image, changes)
        return {1 + index: "".join(map(record, rows)) for index, rows in corrected.items()}

    corrections = _corrections(absolute_paths(table.manifest).tolist(), evidence, fixes, variant)
    suffix = unpacked(sheet.path).suffix if sheet.delimiter else ".csv"
    advice, folder = _beside(sheet.path), sheet.path.absolute().parent
    return Download(f"{stem}-corrected{suffix}", advice, folder, packed(records), corrections)


def _as_plain_table(export: LabelFile, stem: str, evidence: Evidence, fixes: Sequence[Fix]) -> Download:
    """A plain table of all that the file says, where a fix has no box, mask or row to be written back to."""
    labels, paths = export.manifest.labels, absolute_paths(export.manifest).tolist()
    if export.lists_every_positive:  # A fix may add a label that it never mentions
        labels += tuple(unmatched(evidence.labels, match_labels(evidence.labels, labels)))
    manifest, record = export.in_labels(labels), record_writer(",", "\n")
    column_of = {evidence.labels[own]: other for own, other in match_labels(evidence.labels, labels).items()}
    home = export.path.resolve() if export.path.is_dir() else export.path.resolve().parent
    folder, names = _from_one_folder(paths, rather=home)
    about = {"image": names}
    if export.splits is not None:
        about["split"] = export.splits.tolist()
    keys = group_keys(export) if (group := export.settled.group) is None else [group]
    groups = {key: values for key in keys if (values := export.values_of(key))}
    if not groups and export.together is not None:
        groups["subject"] = list(map(str, export.together))
    about |= groups | own_cells(manifest)
    about.setdefault(DECIDED, [""] * len(paths))  # It marks the table as ours, so that no reader guesses

    def variant(image: int, changes: Changes) -> dict[int, str]:
        start, cells = [column[image] for column in about.values()], manifest.targets[image].tolist()
        for label, present in changes.items():
            if label in column_of:
                cells[column_of[label]] = PRESENT if present else ABSENT
        return {1 + image: record([*start, *(CELLS[cell] for cell in cells)])}

    header = record([*about, *map(heading_of, labels)])
    records = [header, *(variant(image, {})[1 + image] for image in range(len(paths)))]
    if not all(map(str.isascii, records)):
        records[0] = BYTE_ORDER_MARK + header
    name = f"{stem}-corrected.csv"
    grouped = f" {override('group', *groups)}" if groups and (group or not keys) else ""
    place = _beside(export.path) if folder == home and export.path.is_file() else _inside(folder, names)
    advice = f"{place} Train on it with data=table data.train={name}{grouped}."
    return Download(name, advice, folder, packed(records), _corrections(paths, evidence, fixes, variant))


def _from_one_folder(paths: list[str], rather: Path | None = None) -> tuple[Path, list[str]]:
    """A folder that holds them all, and each one's way from there. A page is sent on, so it has no more."""
    nearest = Path(os.path.commonpath(list({os.path.split(path)[0] for path in paths})))
    folder = rather if rather and nearest.is_relative_to(rather) else nearest
    start = len(str(folder).rstrip(os.sep)) + 1
    return folder, [path[start:].replace(os.sep, "/") for path in paths]


def _beside(table: Path) -> str:
    return f"Save it beside {table.name}, in {_called(table.absolute().parent)}, so that it finds its images."


def _inside(folder: Path, names: list[str]) -> str:
    return f"Save it in {_called(folder)}, so that it finds its images, such as {names[0]}."


def _called(folder: Path) -> str:
    """The home folder's name is the user's own."""
    return "your home folder" if folder == Path.home() else f"the folder {folder.name or folder}"


def _fresh_table(evidence: Evidence, fixes: Sequence[Fix]) -> Download:
    """A table for labels that came from no table. JSON lists hold any name without doubt."""
    record = record_writer(",", "\n")
    labelled = evidence.take((evidence.targets != UNKNOWN).any(1))
    folder, images = _from_one_folder(labelled.images.tolist())

    def variant(row: int, changes: Changes) -> dict[int, str]:
        present = {labelled.labels[k]: True for k in np.flatnonzero(labelled.targets[row] == PRESENT)}
        names = [name for name, kept in {**present, **changes}.items() if kept]
        cells = [images[row], str(labelled.splits[row]), json.dumps(names, ensure_ascii=False)]
        return {1 + row: record([*cells, ""])}

    records = [
        record(["image", "split", "labels", DECIDED]),
        *(variant(i, {})[1 + i] for i in range(len(labelled))),
    ]
    corrections = _corrections(labelled.images.tolist(), evidence, fixes, variant)
    advice = f"{_inside(folder, images)} Train on it with data=table data.train=labels-corrected.csv."
    return Download("labels-corrected.csv", advice, folder, packed(records), corrections)


def _corrections(
    paths: list[str], evidence: Evidence, fixes: Sequence[Fix], variant: _Variant
) -> list[dict[str, Any]]:
    by_path: dict[str, dict[str, Changes]] = defaultdict(dict)
    for fix in fixes:
        named = {evidence.labels[column]: present for column, present in fix.changes.items()}
        by_path[str(evidence.images[fix.row])][fix_name(evidence, fix)] = named
    corrections = []
    for image, path in enumerate(paths):
        if path in by_path:
            subsets: list[Changes] = [{}]
            for changes in by_path[path].values():
                subsets += [{**subset, **changes} for subset in subsets]
            variants = [variant(image, subset) if subset else {} for subset in subsets]
            corrections.append({"fixes": list(by_path[path]), "variants": variants})
    return corrections


def text_style(table: LabelTable) -> tuple[str, str]:
    """The byte-order mark and the line ending. Without the mark, Excel misreads UTF-8."""
    if table.sheet.delimiter is None:
        is_ascii = all("".join(row).isascii() for row in table.sheet.rows)
        return "" if is_ascii else BYTE_ORDER_MARK, "\n"
    content = content_of(table.sheet.path)
    is_plain = not content.startswith(codecs.BOM_UTF8) and content.decode(errors="ignore").encode() == content
    return "" if is_plain else BYTE_ORDER_MARK, "\r\n" if b"\r" in content[:65536] else "\n"


def record_writer(delimiter: str, ending: str) -> Callable[[Sequence[str]], str]:
    def record(cells: Sequence[str]) -> str:
        safe = [cell if cell.isalnum() else _without_formula(cell) for cell in cells]
        if delimiter == WHITESPACE:
            return _spaced(safe) + ending
        text = io.StringIO()
        # With this ending, a cell that holds either character is quoted.
        csv.writer(text, delimiter=delimiter, lineterminator="\r\n").writerow(safe)
        return text.getvalue().removesuffix("\r\n") + ending

    return record


def _without_formula(cell: str) -> str:
    """The cell as it is, unless a spreadsheet would run it. −1 and a lone dash are values, not formulas."""
    if not cell.lstrip().startswith(("=", "+", "-", "@")) or number(cell) is not None:
        return cell
    return cell if code_of(cell) is not None and "=" not in cell else as_text(clean(cell))


def _spaced(cells: list[str]) -> str:
    while cells and not cells[-1]:
        cells.pop()
    bare = (len(cell.split()) == 1 and '"' not in cell for cell in cells)
    return " ".join(
        cell if is_bare else '"' + cell.replace('"', '""') + '"'
        for cell, is_bare in zip(cells, bare, strict=True)
    )


def packed(records: object) -> str:
    """As `unpacked` in decisions.js reads it."""
    return base64.b64encode(gzip.compress(json.dumps(records).encode(), 6, mtime=0)).decode()
