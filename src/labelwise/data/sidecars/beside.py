"""The files that lie beside a picture and are named after it."""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

from labelwise.data.images import is_image_name
from labelwise.data.sidecars.embedded import embedded_keywords
from labelwise.data.sidecars.xmp import DamagedError, Keywords, Packet
from labelwise.errors import LabelwiseError

# ruff: noqa: PTH118, PTH122, PTH208 - pathlib takes seconds over a large folder

XMP = ".xmp"


class Beside:
    """Each folder is listed once, as it was when it was first asked about."""

    def __init__(self) -> None:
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
        """Those inside it and those in its sidecars. `DamagedError` names the file that cannot be read."""
        file = picture
        try:
            found = embedded_keywords(picture)
            for file in self.files(picture, XMP):
                found |= Packet.at(Path(file)).keywords()
        except DamagedError as error:
            raise DamagedError(f"{file} ({error})") from error
        return found


def _by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    try:
        for name in sorted(os.listdir(folder)):
            names[os.path.splitext(name)[0]].append(name)
    except OSError as error:
        raise LabelwiseError(f"Cannot list the folder {folder}: {error.strerror}.") from error
    return names
