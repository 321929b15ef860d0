"""Columns such as absent, mild and severe, or 0 to 3. Each is a label that is present at any grade."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

from labelwise.data.table import headings
from labelwise.data.table.infer.names import Sign, sign_of
from labelwise.data.table.messages import override
from labelwise.data.table.rows import Rows
from labelwise.data.table.sheet import Column, Sheet
from labelwise.data.table.text import Code, clean, code_of, folded, number
from labelwise.errors import LabelwiseError, listed

_SURELY_ABSENT = re.compile(
    r"absen(t|ce)|not (present|seen|detected|found|observed|identified)", re.IGNORECASE
)
_ABSENT = re.compile(
    rf"{_SURELY_ABSENT.pattern}|none( seen)?|nil|normal|healthy|unaffected|undamaged|intact|no|(grade )?0|-"
    r"|no (finding|sign|evidence|damage|defect|disease|lesion|abnormalit|symptom)\w*"
)
_NO_THING = re.compile(r"no (\w+)")
_MENTIONS_NONE = re.compile(r"absen|\b(no|not|none|nil|negative)\b|\?")
_UNKNOWN = re.compile(
    r"(not|non|cannot|can't|unable to|un|in)[- ]?(be |yet )?(assess|grad|evaluat|tell|applic|visib|record"
    r"|clear|known|read|check|done|examin|inspect|avail|scor|rated|review|label|tested|sure"
    r"|determin|conclus)\w*"
    r"|no (data|image|photo|picture|info|idea|answer|result|record|access|view|sample|value|response)\w*"
    r"|(poor|bad|low|insufficient) (image )?(quality|image|photo)|too (dark|bright|far)|out of (focus|view)"
    r"|skip(ped)?|obscured|occluded|hidden|blurr(y|ed)|pending|equivocal|doubtful|maybe|possible|missing"
    r"|todo|tbd"
)
_DEGREE = (
    r"trace|minimal|faint|slight|weak|light|mild|minor|low|small|tiny|rare|sparse|occasional|few|little|some"
    r"|partial|intermediate|medium|moderate|marked|several|many|multiple|numerous|frequent|abundant|dense|large"
    r"|high|major|heavy|strong|intense|significant|serious|severe|extensive|extreme|massive|critical|complete"
    r"|early|advanced"
)
_KIND = r"focal|patchy|locali[sz]ed|diffuse|widespread|a?typical|(ir)?regular|abnormal|proliferative"
_ON_A_SCALE = re.compile(rf"(very )?({_DEGREE})|\++|\d\+|i{{1,3}}|iv|(grade|stage|level) ?\w+")
_GRADE = re.compile(rf"(({_ON_A_SCALE.pattern}|{_KIND}|to|present)\b[-/, ]*)+|\++|\d\+|(yes|present)\b.+")
_MOST_GRADES, _LEAST_ZEROS = 12, 0.3
_CODES = {"present": "1", "absent": "0", "unknown": "?", "unclear": "?"}

Words = dict[str, str]


def find_grades(rows: Rows, free: list[Column], known: Collection[str]) -> dict[Column, Words]:
    """What the cells of each graded column mean. `known` are the training table's labels."""
    candidates = [each for each in free if not each.holds_codes and headings.may_name_a_label(each.heading)]
    candidates = [each for each in candidates if not headings.names_measure(each.heading)]
    if not candidates:
        return {}
    flags, names = [each.index for each in free if each.is_flag], max(map(sign_of, free))
    least = max(2, len(flags) / 2)  # Of columns that only together show themselves to be graded
    graded = _graded_in_words(candidates, known, least)
    graded |= {} if names else _counted(candidates, known, least, flags)
    if len(graded) + len(flags) == 1 and not known:
        # Alone, its grades are the classes, unless it answers for the names in another column.
        return graded if rows.images_repeat and len(free) > 1 else {}
    return {} if names > Sign.HINT and len(flags) < 2 and not known else graded


def as_codes(sheet: Sheet, graded: dict[Column, Words]) -> Sheet:
    """With 1, 0 and ? for the grades, so that their columns look like any other label's."""

    def texts(column: Column) -> Words:
        return {cell: _CODES.get(graded[column].get(clean(cell), ""), cell) for cell in column.distinct}

    return sheet.recoded({column: texts(column) for column in graded})


def words_in(sheet: Sheet, names: Collection[str], graded: dict[Column, Words]) -> Words:
    """The grades of the columns that are read."""
    used = {column: words for column, words in graded.items() if column.name in names}
    if counted := [column.name for column, words in used.items() if all(map(number, words))]:
        sheet.remarks.warn(
            f"The numbers in {listed(counted)} are read as grades or counts, so any above 0 means present. "
            f"If they number classes or mark doubt, recode them, or pass {override('ignore', *counted)}."
        )
    for column, words in used.items():
        cure = override("ignore", column.name)
        if unclear := {cell for cell in column.distinct if words.get(clean(cell)) == "unclear"}:
            row = column.first(unclear.__contains__)
            raise LabelwiseError(
                f"{sheet.at(row)}: {column} is graded, and {clean(column.cells[row])!r} may mean that it is "
                f"present, absent or not known. Write present, absent or ? in its place, or pass {cure}."
            )
        if others := [word for word in words if not (_is_usual(word) or number(word))]:
            sheet.remarks.warn(
                f"{column} is one label, which {listed(others)} make present. "
                f"If not, write absent or ? in their place, or pass {cure}."
            )
    return {word: meaning for words in used.values() for word, meaning in words.items()}


def _graded_in_words(candidates: list[Column], known: Collection[str], least: float) -> dict[Column, Words]:
    """Beside `absent` any word is a grade. Beside `none` it may be a name, unless several columns are so."""
    words = {each: own for each in candidates if len(each.distinct) <= _MOST_GRADES and (own := _words(each))}
    usual = [each for each, own in words.items() if all(map(_is_usual, own))]
    plain = [each for each in words if each in usual or not _has_slips(each)]
    say_no = [each for each in plain if "absent" in words[each].values() or each.has(Code.NO)]
    scaled = [each for each in say_no if len(_degrees(words[each])) > 1]
    sure = [each for each in say_no if each.share(_SURELY_ABSENT.fullmatch) or each in usual + scaled]
    alike = [each for each in (*say_no, *usual) if each in say_no or _ticks_by_grade(each, words[each])]
    stems = {re.sub(r"[\W\d_]|primary|secondary", "", each.heading.casefold()) for each in alike}
    sure += alike * (len(stems) >= least)  # `defect1` and `defect2` hold names
    grades = {word for each in sure for word in words[each]}
    whole = [each for each in plain if each.name in known or (sure and each.nearly_codes and each in usual)]
    # Of another column, only these grades are known. What is left then gets a warning or a refusal.
    shared = {each: {word: own[word] for word in own if word in grades} for each, own in words.items()}
    shared |= {each: words[each] for each in whole}
    return {each: own for each, own in shared.items() if own}


def _counted(
    candidates: list[Column], known: Collection[str], least: float, flags: list[int]
) -> dict[Column, Words]:
    """It takes several columns with many zeros, or a place among the `flags`: one 2 may be a slip."""
    zeros = {each: each.share(lambda cell: code_of(cell) is Code.NO) for each in candidates}
    whole = [each for each in zeros if not each.share(lambda cell: (number(cell) or 0) % 1 > 0)]
    numeric = [each for each in whole if zeros[each] and not each.has_words]
    above_one = {each: sorted(filter(_is_count, set(map(clean, each.distinct)))) for each in numeric}
    counts = {each: own for each, own in above_one.items() if own}
    scales = Counter(map(tuple, counts.values()))
    sure = [each for each in counts if zeros[each] >= _LEAST_ZEROS or scales[tuple(counts[each])] > 2]
    sure = [each for each in sure if not each.nearly_codes]
    among = [each for each in sure if flags and flags[0] < each.index < flags[-1]]
    among = [each for each in among if each.share(counts[each].__contains__) > 0.2]
    is_counted = len(sure) >= least or among or any(each.name in known for each in sure)
    return {each: dict.fromkeys(own, "present") for each, own in counts.items() if is_counted}


def _words(column: Column) -> Words:
    """A number stays as it is, and so do `absnet` and `absent?`, to be refused by its row."""
    texts, words = {word: _text(word) for word in sorted(map(clean, column.distinct))}, {}
    has_scale = column.has(Code.YES) or _degrees(texts)
    noes = [
        text for text in texts.values() if _says_no(text) and text != "-" and not _UNKNOWN.fullmatch(text)
    ]
    for word, text in texts.items():
        if _ABSENT.fullmatch(text) and (word != "-" or column.share(lambda cell: "+" in cell)):
            words[word] = "absent"
        elif code_of(word) is None and number(word) is None:
            if _UNKNOWN.fullmatch(text):
                words[word] = "unknown"
            elif thing := _NO_THING.fullmatch(text):  # `no rust` under Rust, or as the column's only no
                is_own = thing[1].removesuffix("s") in folded(column.heading) or noes == [text]
                words[word] = "absent" if is_own else "unclear"
            elif not (_MENTIONS_NONE.search(text) or get_close_matches(text, ("absent", "none"), cutoff=0.8)):
                # With no scale, the words are the kinds of the thing.
                words[word] = "unclear" if has_scale and not _GRADE.fullmatch(text) else "present"
    return words if any(code_of(word) is None for word in words) else {}


def _is_count(cell: str) -> bool:
    return (value := number(cell) or 0.0) > 1 and value.is_integer()


def _has_slips(column: Column) -> bool:
    """Among 1 and 0 a word is a slip or a remark, and so is a rare one among yes and no."""
    is_rare = column.nearly_codes or column.share(lambda cell: code_of(cell) is None) < 0.1
    return bool(column.share(str.isdigit)) or (is_rare and column.has(Code.YES))


def _is_usual(word: str) -> bool:
    return any(pattern.fullmatch(_text(word)) for pattern in (_GRADE, _ABSENT, _NO_THING, _UNKNOWN))


def _degrees(words: Collection[str]) -> set[str]:
    return set(filter(_ON_A_SCALE.fullmatch, map(_text, words)))


def _ticks_by_grade(column: Column, words: Words) -> bool:
    return column.has(Code.BLANK) and "present" in words.values()


def _says_no(text: str) -> bool:
    return bool(_ABSENT.fullmatch(text) or _NO_THING.fullmatch(text)) or code_of(text) is Code.NO


def _text(word: str) -> str:
    """`mild` for `1 - Mild`."""
    return re.sub(r"^\d[-:.=) ]+(?=[a-z])", "", folded(word).replace("_", " "))
