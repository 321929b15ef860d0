"""The columns of our plain table that are about its cells: who decided them, and their keywords' paths."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from labelwise.data.keywords import likeness
from labelwise.data.manifest import ASKED, BY_MODEL, Manifest
from labelwise.data.matrix import all_absent
from labelwise.data.table.sheet import Sheet
from labelwise.data.table.text import clean
from labelwise.errors import LabelwiseError

PATHS, CHOSEN, DECIDED = OWN_HEADINGS = "keyword_paths", "chosen_by_model", "decided_by_model"
TAG_HEADINGS = "image", "label", "probability", "predicted"  # Of what `predict` and `tag` write

_ALL, _ALL_BUT = "all", "all but "


def listing(names: Iterable[str], mark: str, quoting: int = csv.QUOTE_MINIMAL) -> str:
    csv.writer(text := io.StringIO(), delimiter=mark, lineterminator="", quoting=quoting).writerow(names)  # type: ignore[arg-type]
    return text.getvalue()


def origin_cells(labels: Sequence[str], origins: NDArray[np.int8]) -> tuple[str, str]:
    """One image's `chosen_by_model` and `decided_by_model`, each as `a|b`, `all but c` or `all`.

    Examples:
        >>> origin_cells(["cat", "dog", "fox"], np.array([2, 1, 2]))
        ('dog', 'all but dog')
    """

    def cell(mask: NDArray[np.bool_]) -> str:
        if 2 * mask.sum() > len(mask):
            return _ALL if mask.all() else _ALL_BUT + listing(compress(labels, ~mask), "|")
        text = listing(compress(labels, mask), "|") if mask.any() else ""
        return listing(compress(labels, mask), "|", csv.QUOTE_ALL) if text.lower().startswith(_ALL) else text

    return cell(origins == ASKED), cell(origins == BY_MODEL)


def with_own_columns(manifest: Manifest, sheet: Sheet, image_of: NDArray[np.intp]) -> Manifest:
    """`image_of` gives each of the sheet's rows its image."""
    if column := sheet.find(PATHS):
        paths = {path for cell in column.distinct for path in _listed(clean(cell), ",")}
        manifest = replace(manifest, keyword_paths=tuple(sorted({*paths, *manifest.keyword_paths})))
    origins = None
    for heading, origin in ((CHOSEN, ASKED), (DECIDED, BY_MODEL)):
        if (column := sheet.find(heading)) and column.sample:
            origins = all_absent(*manifest.targets.shape) if origins is None else origins
            column_of = {likeness(label): k for k, label in enumerate(manifest.labels)}
            masks = {cell: _mask(clean(cell), column_of, len(manifest.labels)) for cell in column.distinct}
            for image, cell in zip(image_of.tolist(), column.cells, strict=True):
                origins[image, masks[cell]] = origin
    return replace(manifest, origins=origins)


def refuse_tags(sheet: Sheet) -> None:
    if all(map(sheet.find, TAG_HEADINGS)) and not sheet.find("value"):
        raise LabelwiseError(
            f"{sheet.path} holds a model's tags, which are not a person's answers. "
            "Name a table that a person filled in, such as one of image, label and value."
        )


def _mask(cell: str, column_of: dict[str, int], labels: int) -> NDArray[np.bool_]:
    """A name that is no label may be a column's old name, so then no cell passes for a person's."""
    is_inverse = cell.lower().startswith(_ALL_BUT) or cell.lower() == _ALL
    columns = [column_of.get(likeness(name)) for name in _listed(cell[len(_ALL_BUT) * is_inverse :], "|")]
    mask = np.full(labels, is_inverse or None in columns)
    mask[[column for column in columns if column is not None]] = not is_inverse
    return mask


def _listed(cell: str, mark: str) -> list[str]:
    return [
        name for row in csv.reader(cell.splitlines(), delimiter=mark) for name in map(str.strip, row) if name
    ]
