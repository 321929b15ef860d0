"""What a table's blanks, -1s and question marks stand for, and so how it says present and absent."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from labelwise.data.table.layout import Spelling
from labelwise.data.table.messages import Remarks, counted
from labelwise.data.table.options import MEANINGS, Options
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import OPPOSITES, Code, code_of


def meaning_by_code(used: Collection[Code], options: Options, has_blank_images: bool) -> dict[Code, str]:
    """In a file that uses these codes. Whoever ticks one label of an image has seen the others."""
    are_unlabelled = options.blank_images == "unknown"
    if Code.NO in used or Code.MINUS_ONE in used:
        blank = "unknown" if are_unlabelled else options.blank or "unknown"
    else:
        blank = "absent" if are_unlabelled and has_blank_images else options.blank or "absent"
    return {
        Code.NO: "absent",
        Code.YES: "present",
        Code.BLANK: blank,
        Code.MINUS_ONE: options.uncertain or ("unknown" if Code.NO in used else "absent"),
        Code.UNSURE: options.uncertain or "unknown",
        Code.DISPUTED: "unknown",
    }


def meanings_of(
    counts: Mapping[Code, int], options: Options, remarks: Remarks, blank_noun: str, has_blank_images: bool
) -> tuple[NDArray[np.int8], Options]:
    """The target for each `Code`, and the options with what the table settled filled in."""
    meanings = meaning_by_code([code for code in Code if counts[code]], options, has_blank_images)
    blank, unsure, minus_one = meanings[Code.BLANK], meanings[Code.UNSURE], meanings[Code.MINUS_ONE]
    if count := counts[Code.BLANK]:
        remarks.note(f"{counted(count, blank_noun)}: {blank} (data.blank).")
        options = replace(options, blank=blank)
    if count := counts[Code.UNSURE]:
        remarks.note(f"{counted(count, 'cell')} marked unsure: {unsure} (data.uncertain).")
    if count := counts[Code.MINUS_ONE]:
        remarks.note(f"{counted(count, 'cell')} of -1: {minus_one} (data.uncertain).")
        if not options.uncertain and counts[Code.NO] and count > 2 * (counts[Code.NO] + counts[Code.YES]):
            remarks.warn(
                "Most cells are -1, which beside 0 and 1 is read as unknown. "
                "If it means absent, pass data.uncertain=absent."
            )
        options = replace(options, uncertain=minus_one)
    return np.array([MEANINGS[meanings[code]] for code in Code], np.int8), options


def spellings_of(columns: Sequence[Column], settled: Options) -> tuple[Spelling, ...]:
    """How to write present and absent in each column, so that the table's other cells keep their meaning."""
    own = [{code_of(cell): cell for cell in sorted(column.distinct)} for column in columns]
    commonest = Counter(pair for cells in own for pair in cells.items()).most_common()
    usual = {code: cell for (code, cell), _ in reversed(commonest)}
    # A first 0 in a table of ±1, or of ticks and blanks, would turn all its other negatives unknown.
    meanings = {Code.NO: "absent", Code.MINUS_ONE: settled.uncertain, Code.BLANK: settled.blank}
    negative = next((code for code in meanings if code in usual and meanings[code] == "absent"), Code.NO)
    found = []
    for cells in (usual | cells for cells in own):
        present = cells.get(Code.YES, "1")
        absent = cells.get(negative, OPPOSITES.get(present.casefold(), "0"))
        found.append(Spelling(present, absent))
    return tuple(found)
