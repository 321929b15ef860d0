"""What a cell's text is, once the marks that editors and spreadsheets leave on it are gone."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

from labelwise.data.images import IMAGE_SUFFIXES, UNREAD_FORMATS
from labelwise.data.table.spreadsheet import from_text

_SUFFIXES = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES | UNREAD_FORMATS.keys()))
PICTURE_SUFFIX = rf"(?i:{_SUFFIXES})"
_ENDS_AS_PICTURE = re.compile(rf"{PICTURE_SUFFIX}$")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_FORCED_TEXT = re.compile(r'="(.*)"')
_WHOLE_FLOAT = re.compile(r"(\d+)\.0+")
LONGEST_PATH = 4096


def clean(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE)
    cell = cell.strip()
    if cell[:1] not in "='":
        return cell
    return forced[1] if (forced := _FORCED_TEXT.fullmatch(cell)) else from_text(cell)


def label_name(cell: str) -> str:
    return whole_number(" ".join(clean(cell).split()))


def folded(name: str) -> str:
    """What spellings of one label share: all but letter case, letter width and a full stop."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def whole_number(text: str) -> str:
    """`7` for `7.0`, which pandas writes once a column of whole numbers has a gap."""
    return match[1] if text[-1:] == "0" and (match := _WHOLE_FLOAT.fullmatch(text)) else text


def as_id(cell: str) -> str:
    return whole_number(clean(cell)).casefold()


@lru_cache(maxsize=2**16)  # Each heading of a wide table is put to a dozen tests
def words(name: str) -> str:
    """`patient id` for `PatientID`, `patient_id` and `Patient ID`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_picture(name: str) -> bool:
    """An address may go on after the name, as `a.jpg?v=2` does."""
    if "." in name and _ENDS_AS_PICTURE.search(name[-8:]):
        return True
    return "?" in name and is_picture(name.partition("?")[0])


def without_query(name: str) -> str:
    """`what?.jpg` has none, and `files/?d=a.jpg` has nothing else."""
    path, mark, _ = name.partition("?")
    return path if mark and (is_picture(path) or ("://" in path and not path.endswith("/"))) else name


def as_path(cell: str) -> str:
    """With forward slashes."""
    name = whole_number(clean(cell)).replace("\\", "/")
    return (re.sub(r"(?<=[^:/])/{2,}", "/", name) if "//" in name else name).removeprefix("./")


def stem(name: str) -> str:
    return without_suffix(name).rpartition("/")[2]


def without_suffix(name: str) -> str:
    """Only a picture's suffix goes: ids such as `1.2.826.0.1` have dots of their own."""
    suffix = _ENDS_AS_PICTURE.search(name, max(len(name) - 8, 0))
    return name[: suffix.start()] if suffix else name


def suffix_of(name: str) -> str:
    return name[len(without_suffix(name)) :]


def number(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", text)
    try:
        return None if "_" in text else float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def score(cell: str) -> float | None:
    """A number, which may be a percentage."""
    text = clean(cell)
    value = number(text.removesuffix("%"))
    return value / 100 if value is not None and text.endswith("%") else value


def is_soft(cell: str) -> bool:
    """Whether it is a share between 0 and 1, such as 0.7 or 70 %."""
    return 0 < (score(cell) or 0) <= 1 and code_of(cell) is None


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [(len(part), part) if index % 2 else (0, part) for index, part in enumerate(parts)]


class Code(IntEnum):
    """What a cell says of a label, before the whole table settles what blanks and -1 mean."""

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
OPPOSITES = dict(pair.split("/") for pair in _PAIRS.split())
_WORDS = {
    **dict.fromkeys([*OPPOSITES, "x", "✓", "✔", "☑", "✅"], Code.YES),
    **dict.fromkeys([*OPPOSITES.values(), "☐"], Code.NO),
    **dict.fromkeys(
        ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "–", "—", "."], Code.BLANK
    ),
    **dict.fromkeys(["?", "u", "unknown", "uncertain", "unsure"], Code.UNSURE),
}
SPLITS = {
    **dict.fromkeys(["train", "training", "trainval", "train val", "unassigned"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "eval"], "val"),
    **dict.fromkeys(["test", "testing", "public test", "private test", "holdout"], "test"),
}
_NUMBERS = {0.0: Code.NO, 1.0: Code.YES, -1.0: Code.MINUS_ONE}


@lru_cache(maxsize=1024)
def code_of(cell: str) -> Code | None:
    text = clean(cell).casefold()
    if text in _WORDS:
        return _WORDS[text]
    value = number(text.removeprefix("'"))
    return None if value is None else _NUMBERS.get(value)


def is_blank(cell: str) -> bool:
    return _WORDS.get(clean(cell).casefold()) is Code.BLANK
