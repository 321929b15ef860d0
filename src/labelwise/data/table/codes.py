"""Cells that say yes or no: 0/1, true/false, ±1, ticks and blanks, settled once for the whole table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from labelwise.data.manifest import ABSENT, PRESENT, UNKNOWN
from labelwise.data.table.layout import Spelling
from labelwise.data.table.options import MEANINGS, Options, override
from labelwise.data.table.remarks import Remarks, counted
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import clean, number
from labelwise.errors import LabelwiseError


class Code(IntEnum):
    NO = 0
    YES = 1
    BLANK = 2
    MINUS_ONE = 3
    UNSURE = 4
    DISPUTED = 5  # By two rows for one image


_PAIRS = (
    "true/false yes/no y/n t/f present/absent positive/negative pos/neg "
    "wahr/falsch ja/nein vrai/faux oui/non verdadero/falso sí/no si/no"
)
_OPPOSITES = dict(pair.split("/") for pair in _PAIRS.split())
_WORDS = {
    **dict.fromkeys([*_OPPOSITES, "x", "✓", "✔", "☑", "✅"], Code.YES),
    **dict.fromkeys([*_OPPOSITES.values(), "☐"], Code.NO),
    **dict.fromkeys(
        ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "–", "—", "."], Code.BLANK
    ),
    **dict.fromkeys(["?", "u", "unknown", "uncertain", "unsure"], Code.UNSURE),
}
_NUMBERS = {0.0: Code.NO, 1.0: Code.YES, -1.0: Code.MINUS_ONE}


@lru_cache(maxsize=1024)
def code_of(cell: str) -> Code | None:
    text = clean(cell).casefold()
    if text in _WORDS:
        return _WORDS[text]
    value = number(text.removeprefix("'"))
    return None if value is None else _NUMBERS.get(value)


def holds_codes(column: Column) -> bool:
    return all(code_of(cell) is not None for cell in column.distinct)


def read_codes(sheet: Sheet, column: Column) -> NDArray[np.int8]:
    codes = {cell: code_of(cell) for cell in column.distinct}
    if None in codes.values():
        position = next(position for position, cell in enumerate(column.cells) if codes[cell] is None)
        raise LabelwiseError(
            f"{sheet.at(position)}: {column.name} is {clean(column.cells[position])!r}, where 1 or 0 is "
            f"expected. Correct it, or to leave the column out, pass {override('ignore', column.name)}."
        )
    return np.frombuffer(bytes(map(codes.__getitem__, column.cells)), np.int8)  # type: ignore[arg-type]


def settle(
    codes: NDArray[np.int8], options: Options, remarks: Remarks, blank_noun: str
) -> tuple[NDArray[np.int8], Options]:
    """The targets that the codes stand for, and the options with what the table settled filled in."""
    counts = {code: int(np.count_nonzero(codes == code.value)) for code in Code}
    plus_minus = counts[Code.MINUS_ONE] > 0 and not counts[Code.NO]
    uncertain = options.uncertain or ("absent" if plus_minus else "unknown")
    blank = options.blank or ("unknown" if counts[Code.NO] or counts[Code.MINUS_ONE] else "absent")
    meanings = np.array([ABSENT, PRESENT, MEANINGS[blank], MEANINGS[uncertain], UNKNOWN, UNKNOWN], np.int8)
    meanings[Code.UNSURE] = MEANINGS[options.uncertain or "unknown"]
    if count := counts[Code.BLANK]:
        remarks.notes.append(f"{counted(count, blank_noun)}: {blank} (data.blank).")
    if count := counts[Code.UNSURE]:
        remarks.notes.append(
            f"{counted(count, 'cell')} marked unsure: {options.uncertain or 'unknown'} (data.uncertain)."
        )
    if count := counts[Code.MINUS_ONE]:
        remarks.notes.append(f"{counted(count, 'cell')} of -1: {uncertain} (data.uncertain).")
        if not options.uncertain and not plus_minus and count > 2 * (counts[Code.NO] + counts[Code.YES]):
            remarks.warnings.append(
                "Most cells are -1, which beside 0 and 1 is read as unknown. "
                "If it means absent, pass data.uncertain=absent."
            )
    settled = replace(
        options,
        blank=blank if counts[Code.BLANK] else options.blank,
        uncertain=uncertain if counts[Code.MINUS_ONE] else options.uncertain,
    )
    return meanings[codes], settled


def spellings(columns: Sequence[Column], settled: Options) -> tuple[Spelling, ...]:
    """How to write present and absent in each column, so that the table's other cells keep their meaning."""
    own = [{code_of(cell): cell for cell in sorted(column.distinct)} for column in columns]
    usual = {
        code: cell
        for (code, cell), _ in reversed(
            Counter(pair for cells in own for pair in cells.items()).most_common()
        )
    }
    # A first 0 in a table of ±1, or of ticks and blanks, would turn all its other negatives unknown.
    negatives = {Code.NO: "absent", Code.MINUS_ONE: settled.uncertain, Code.BLANK: settled.blank}
    negative = next(
        (code for code, meaning in negatives.items() if code in usual and meaning == "absent"), Code.NO
    )
    found = []
    for cells in own:
        present = (usual | cells).get(Code.YES, "1")
        found.append(
            Spelling(present, (usual | cells).get(negative, _OPPOSITES.get(present.casefold(), "0")))
        )
    return tuple(found)
