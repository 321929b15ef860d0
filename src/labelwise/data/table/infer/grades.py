"""Columns such as absent, mild and severe, or 0 to 3. Each is a label that is present at any grade."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from labelwise.data.table import headings
from labelwise.data.table.sheet import Column
from labelwise.data.table.text import Code, clean, code_of, folded, number, whole_number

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

Words = dict[str, str]


def find_grades(free: list[Column], known: Collection[str]) -> dict[Column, Words]:
    """What the cells of each graded column mean. `known` are the training table's labels."""
    candidates = [each for each in free if not each.holds_codes and headings.may_name_a_label(each.heading)]
    words = {each: _words(each) for each in candidates if len(each.distinct) <= _MOST_GRADES}
    sure = [each for each in words if _is_graded(each, words[each])]
    numbers = {each: counts for each in candidates if (counts := _counts(each))}
    counted = [each for each in numbers if not each.nearly_codes and _zeros(each) >= _LEAST_ZEROS]
    is_counted = len(counted) > 1 or any(each.name in known for each in counted)
    graded = {each: numbers[each] for each in numbers if is_counted and (each.nearly_codes or _zeros(each))}
    grades = {word for each in sure for word in words[each]}
    for column, own in words.items():
        is_like_them = sure and all(word in grades or _is_usual(word) for word in own)
        if own and (column in sure or is_like_them or (column.name in known and not column.nearly_codes)):
            graded[column] = own
    return graded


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


def _counts(column: Column) -> Words:
    if column.share(number) < column.share(lambda cell: code_of(cell) is None):
        return {}
    others = sorted({clean(cell) for cell in column.distinct if code_of(cell) is None})
    return dict.fromkeys(others, "present") if all(whole_number(each).isdigit() for each in others) else {}


def _zeros(column: Column) -> float:
    return column.share(lambda cell: code_of(cell) is Code.NO)
