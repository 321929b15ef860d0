"""The files that lie beside a picture and are named after it."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from labelwise.data.images import UNREAD_FORMATS, is_image_name
from labelwise.data.sidecars.embedded import embedded_keywords
from labelwise.data.sidecars.xmp import DamagedError, Keywords, Packet
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH118, PTH120, PTH122, PTH208 - pathlib takes seconds over a large folder

XMP = ".xmp"


class Beside:
    """Each folder is listed once, as it was when it was first asked about."""

    def __init__(self, encoding: str | None = None) -> None:
        self._encoding = encoding  # Of IPTC keywords that are not UTF-8
        self._by_stem = cache(_by_stem)

    def files(self, picture: str, suffix: str | tuple[str, ...]) -> list[str]:
        """`NAME.EXT.suffix` and `NAME.suffix`, in any letter case of the suffix."""
        folder, name = os.path.split(picture)
        stems = dict.fromkeys([name, os.path.splitext(name)[0]])
        found = (each for stem in stems for each in self._by_stem(folder).get(stem, ()))
        return [os.path.join(folder, each) for each in found if each.lower().endswith(suffix)]

    def namesakes(self, picture: str) -> list[str]:
        """The other pictures that differ from it only in their suffix."""
        folder, name = os.path.split(picture)
        found = self._by_stem(folder).get(os.path.splitext(name)[0], ())
        return [each for each in found if each != name and is_image_name(each)]

    def keywords(self, picture: str) -> Keywords:
        """Those inside it or its raw twin, and in their sidecars. `DamagedError` names a faulty file."""
        folder, found = os.path.dirname(picture), Keywords()
        twins = [os.path.join(folder, name) for name in self.namesakes(picture) if is_raw(name)]
        for twin in twins:
            with suppress(DamagedError):  # Few raw formats can be opened at all.
                found |= embedded_keywords(twin, self._encoding)
        try:
            for file in dict.fromkeys(own for each in (picture, *twins) for own in self.files(each, XMP)):
                found |= Packet.at(Path(file)).keywords()
            return embedded_keywords(file := picture, self._encoding, found.names) | found
        except DamagedError as error:
            raise DamagedError(f"{file} ({error})") from error


def is_raw(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in UNREAD_FORMATS


def _by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    try:
        for name in sorted(os.listdir(folder)):
            names[os.path.splitext(name)[0]].append(name)
    except OSError as error:
        raise LabelwiseError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    return names
