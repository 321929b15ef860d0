"""From the address at which a tool served an image to the name of its file."""

import re
from base64 import urlsafe_b64decode
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, unquote

from labelwise.data.images import image_names
from labelwise.data.table.messages import Remarks
from labelwise.errors import listed

_SERVED = re.compile(
    r"(?:https?://[^/]*|(?=/(?:data/upload|data/local-files|storage-data|tasks)/))(.*)", re.I
)
_BUCKET = re.compile(r"(?:s3|gs|azure-blob|file)://(.*)")
# Label Studio stores an upload under its project, with a random prefix.
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?-([^/]+)$")
_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_UNSAFE = re.compile(r"[^-\w.]")


def is_served(name: str) -> bool:
    """By Label Studio, as in a table that was made from its export."""
    return re.search(r"/data/(local-files/\?d=|upload/\d+/[0-9a-f]{8}-)", name) is not None


def is_address(name: str) -> bool:
    return bool(_BUCKET.match(name) or _SERVED.match(name))


def path_in(address: str) -> str:
    """The path that an address holds. A plain name is its own path."""
    if bucket := _BUCKET.match(address):
        return unquote(bucket[1])
    if not (served := _SERVED.match(address)):
        return address.replace("\\", "/").removeprefix("./")
    path, _, query = served[1].partition("?")
    asked = parse_qs(query) if path.endswith(("/", "local-files")) else {}
    for encoded in asked.get("fileuri", ()):
        with suppress(ValueError):
            return path_in(urlsafe_b64decode(encoded).decode())
    return (asked.get("d") or asked.get("filepath") or [unquote(path)])[0].replace("\\", "/")


def file_names(addresses: list[str], root: Path | None, remarks: Remarks) -> list[str]:
    """An upload has the name that it was stored under if that file is here, and else the one it came with."""
    paths = list(map(path_in, addresses))
    uploads = {path: upload[1] for path in paths if (upload := _UPLOAD.search(path))}
    if not uploads:
        return paths
    files = defaultdict(list)
    for file in image_names(root) if root and root.is_dir() else ():
        files[_as_stored(_file(file))].append(file)
    uploads = {path: name for path, name in uploads.items() if _file(path) not in files}
    counts = Counter(uploads.values())
    if twice := [name for name, count in counts.items() if count > 1]:
        remarks.warn(
            f"Several uploads were called {listed(twice)}, and may be different pictures. "
            "Set data.root to Label Studio's media/upload folder, which tells them apart."
        )
    names = {
        path: files[name][0] if len(files[name]) == 1 else name
        for path, name in uploads.items()
        if counts[name] == 1
    }
    return [names.get(path, path) for path in paths]


def as_listed(names: list[str], images: list[str]) -> list[str]:
    """Names from another file, each spelt as `images` has it where an upload or an address changed it."""
    known = set(images)
    spellings = []
    for name in names:
        file = _file(path := path_in(name))
        renamed = [form for form in (_as_stored(file), _PREFIX.sub("", file)) if form != file]
        forms = (name, path, *renamed)
        spellings.append(next((form for form in forms if form in known), name))
    counts = Counter(spellings)
    return [new if counts[new] == 1 else name for name, new in zip(names, spellings, strict=True)]


def _file(path: str) -> str:
    return path.rpartition("/")[2]


def _as_stored(file: str) -> str:
    """What Django makes of an uploaded file's name."""
    return _UNSAFE.sub("", file.strip().replace(" ", "_"))
