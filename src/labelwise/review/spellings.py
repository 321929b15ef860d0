"""How a table says absent and present, so that a correction leaves its other cells their meaning."""

from collections import Counter
from collections.abc import Sequence

from labelwise.data.table.schema import Schema
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import OPPOSITES, Code, code_of


def spellings_of(columns: Sequence[Column], schema: Schema) -> list[tuple[str, str]]:
    """For each column, the text for absent and that for present."""
    own = [{code_of(cell): cell for cell in sorted(column.distinct)} for column in columns]
    commonest = Counter(pair for cells in own for pair in cells.items()).most_common()
    usual = {code: cell for (code, cell), _ in reversed(commonest)}
    # A first 0 in a table of ±1, or of ticks and blanks, would turn all its other negatives unknown.
    meanings = {Code.NO: "absent", Code.MINUS_ONE: schema.minus_one, Code.BLANK: schema.blank}
    negative = next((code for code in meanings if code in usual and meanings[code] == "absent"), Code.NO)
    found = []
    for cells in (usual | cells for cells in own):
        present = cells.get(Code.YES, "1")
        found.append((cells.get(negative, OPPOSITES.get(present.casefold(), "0")), present))
    return found
