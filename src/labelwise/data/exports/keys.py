"""What the keys of free-form records hold: the image, a split, or one label each."""

from collections.abc import Iterable, Sequence
from typing import Any

from labelwise.data.exports.documents import Fields
from labelwise.data.exports.source import Source
from labelwise.data.exports.subsets import SPLIT_KEYS
from labelwise.data.table import headings
from labelwise.data.table.addresses import path_in
from labelwise.data.table.infer.meanings import meaning_by_code
from labelwise.data.table.messages import override
from labelwise.data.table.text import Code, clean, code_of, is_picture
from labelwise.errors import LabelwiseError, did_you_mean, listed

Names = list[str]
_SAMPLE = 300


def keys_of(records: Iterable[Fields]) -> Names:
    return list(dict.fromkeys(key for fields in records for key in fields))


def free_keys(source: Source, keys: Names, image: str) -> Names:
    """Those that may hold labels."""
    taken = {image, source.options.group, *source.options.ignore, *SPLIT_KEYS}
    return [key for key in keys if key not in taken and key.partition(".")[0] not in taken]


def image_key(source: Source, records: Sequence[Fields], usual: str) -> str:
    """The key that `data.image` names, or the format's usual one, or else the one that names pictures."""
    sample = records[:: max(1, len(records) // _SAMPLE)]
    keys = keys_of(sample)
    asked = [key for key in source.options.image if key in keys or source.known is None]
    for key in asked:
        if key not in keys:
            hint = did_you_mean(key, keys)
            raise LabelwiseError(f"data.image names {key}, and {source.path} has no such key.{hint}")
    free = [key for key in keys if key not in source.options.ignore]
    pictures = [key for key in free if any(is_picture(path_in(image_in(each, key))) for each in sample)]
    by_name = [key for key in free if headings.names_image(key) or key.endswith("file_name")]
    found = asked or ([usual] if usual in free else pictures or by_name)
    if len(found) != 1:
        raise LabelwiseError(
            f"{source.path} has {'several keys' if found else 'no key'} of image names among "
            f"{listed(found or keys, 12)}. Choose one, as with {override('image', (found or ['KEY'])[0])}."
        )
    return found[0]


def image_in(fields: Fields, key: str) -> str:
    value = fields.get(key)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return clean(str(value)) if isinstance(value, str | int) else ""


def subset_in(fields: Fields) -> str:
    return next((str(fields[key]) for key in SPLIT_KEYS if fields.get(key)), "")


def code_in(value: Any) -> Code | None:
    """Whether a value says yes, no, unsure or nothing."""
    if value is None or value == []:
        return Code.BLANK
    return None if isinstance(value, list | dict) else code_of(str(value))


def flag_answers(source: Source, flags: dict[str, list[Code]]) -> list[tuple[Names, Names]]:
    """For one key a label, the labels that each record has present and unknown, by a table's rules."""
    used = {code for codes in flags.values() for code in codes}
    meanings = meaning_by_code(used, source.options, has_blank_images=False)
    source.remarks.note(f"One key a label: {listed(flags, 8)}.")
    if Code.BLANK in used:
        source.remarks.note(f"A key with no value: {meanings[Code.BLANK]} (data.blank).")
    if Code.MINUS_ONE in used:
        source.remarks.note(f"A value of -1: {meanings[Code.MINUS_ONE]} (data.uncertain).")

    def meant(meaning: str, codes: tuple[Code, ...]) -> Names:
        return [label for label, code in zip(flags, codes, strict=True) if meanings[code] == meaning]

    return [(meant("present", codes), meant("unknown", codes)) for codes in zip(*flags.values(), strict=True)]
