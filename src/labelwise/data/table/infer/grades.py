"""Columns such as absent, mild and severe, or 0 to 3. Each is a label that is present at any grade."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from labelwise.data.table import headings
from labelwise.data.table.infer.names import Sign, sign_of
from labelwise.data.table.messages import Remarks, override
from labelwise.data.table.rows import Rows
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import Code, clean, code_of, folded, number, whole_number
from labelwise.errors import listed

_ABSENT = re.compile(r"absen(t|ce)|none|nil|normal|no( \w+)?|not (present|seen|detected|found)|(grade )?0|-")
_UNKNOWN = re.compile(
    r"(not|cannot|can't|un) ?(be )?(assess|grad|evaluat|tell|applic|visib|record|clear|known|read|check)\w*"
    r"|indeterminate|equivocal|maybe|possible|missing|todo|tbd"
)
_GRADE = re.compile(
    r"(very )?(trace|minimal|slight|light|mild|minor|low|small|few|some|partial|focal|medium|moderate"
    r"|marked|many|large|high|major|heavy|strong|severe|extensive|diffuse|critical|a?typical|(ir)?regular"
    r"|abnormal)|\++|\d\+|i{1,3}|iv|(grade|stage|level) ?\w+"
)
_MOST_GRADES, _LEAST_ZEROS = 12, 0.3
_CODES = {"present": "1", "absent": "0", "unknown": "?"}

Words = dict[str, str]


def find_grades(rows: Rows, free: list[Column], known: Collection[str]) -> dict[Column, Words]:
    """What the cells of each graded column mean. `known` are the training table's labels."""
    candidates = [each for each in free if not each.holds_codes and headings.may_name_a_label(each.heading)]
    if not candidates:
        return {}
    flags, names = sum(each.is_flag for each in free), max(map(sign_of, free))
    graded = _graded_in_words(candidates, known) | ({} if names else _counted(candidates, known, flags))
    if len(graded) + flags == 1 and not known:
        # Alone, its grades are the classes, unless it answers for the names in another column.
        return graded if rows.images_repeat and len(free) > 1 else {}
    return {} if names > Sign.HINT and flags < 2 and not known else graded


def as_codes(sheet: Sheet, graded: dict[Column, Words]) -> Sheet:
    """With 1, 0 and ? for the grades, so that their columns look like any other label's."""

    def texts(column: Column) -> Words:
        return {cell: _CODES.get(graded[column].get(clean(cell), ""), cell) for cell in column.distinct}

    return sheet.recoded({column: texts(column) for column in graded})


def words_in(names: Collection[str], graded: dict[Column, Words], remarks: Remarks) -> Words:
    """The grades of the columns that are read."""
    used = {column.name: words for column, words in graded.items() if column.name in names}
    if counted := [name for name, words in used.items() if all(map(number, words))]:
        remarks.warn(
            f"The numbers in {listed(counted)} are read as grades or counts, so any above 0 means present. "
            f"If they number classes or mark doubt, recode them, or pass {override('ignore', *counted)}."
        )
    return {word: meaning for words in used.values() for word, meaning in words.items()}


def _graded_in_words(candidates: list[Column], known: Collection[str]) -> dict[Column, Words]:
    """A column that happens to lack `absent` is known by the grades of the others."""
    words = {each: own for each in candidates if len(each.distinct) <= _MOST_GRADES and (own := _words(each))}
    grades = {word for each, own in words.items() if _is_graded(each, own) for word in own}
    return {
        each: own
        for each, own in words.items()
        if (grades and all(word in grades or _is_usual(word) for word in own))
        or (each.name in known and not each.nearly_codes)
    }


def _counted(candidates: list[Column], known: Collection[str], flags: int) -> dict[Column, Words]:
    """It takes several columns with many zeros: one may be a camera's number, and one 2 a slip."""
    zeros = {each: each.share(lambda cell: code_of(cell) is Code.NO) for each in candidates}
    others = {
        each: sorted({clean(c) for c in each.distinct if code_of(c) is None}) for each in zeros if zeros[each]
    }
    counts = {each: own for each, own in others.items() if all(whole_number(it).isdigit() for it in own)}
    sure = [each for each in counts if not each.nearly_codes and zeros[each] >= _LEAST_ZEROS]
    is_counted = len(sure) >= max(2, flags / 2) or any(each.name in known for each in sure)
    return {each: dict.fromkeys(own, "present") for each, own in counts.items() if is_counted}


def _words(column: Column) -> Words:
    """A number stays as it is, and so does a misspelt `absent`, to be refused by its row."""
    words = {}
    for word in sorted(map(clean, column.distinct)):
        text = folded(word)
        if _ABSENT.fullmatch(text):
            words[word] = "absent"
        elif code_of(word) is None and number(word) is None:
            if _UNKNOWN.fullmatch(text):
                words[word] = "unknown"
            elif not get_close_matches(text, ("absent", "present", "none"), cutoff=0.8):
                words[word] = "present"
    return words if any(code_of(word) is None for word in words) else {}


def _is_graded(column: Column, words: Words) -> bool:
    """Beside `absent` any word is a grade. Beside `none` it may be a name, and beside `present` a remark."""
    says_absent = "absent" in map(folded, words) and not column.has(Code.YES)
    return "absent" in words.values() and (says_absent or all(map(_is_usual, words)))


def _is_usual(word: str) -> bool:
    return any(pattern.fullmatch(folded(word)) for pattern in (_GRADE, _ABSENT, _UNKNOWN))
