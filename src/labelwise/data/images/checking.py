"""Looking through a data set before it is used: which files fail, and how deep the others are."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from labelwise import console
from labelwise.data import cache
from labelwise.data.images.decoding import DEFAULT_DECODING, Decoding
from labelwise.data.images.refusals import MAX_PIXELS, MISSING, BrokenImageError
from labelwise.data.manifest import Manifest
from labelwise.runtime.host import usable_cores


def learnt_from(manifest: Manifest, decoding: Decoding) -> Decoding:
    """`decoding` with the depth of these readable images. One picture alone cannot tell dark from shallow."""
    from labelwise.data.images.opening import bits_of

    sample = manifest.surveyed()
    with ThreadPoolExecutor(4) as pool:
        depths = sorted(filter(None, pool.map(partial(bits_of, decoding=decoding), sample.paths())))
    # The upper quartile, so that neither many dark pictures nor a few hot pixels decide.
    return replace(decoding, bits=depths[len(depths) * 3 // 4] if depths else None)


def image_problems(manifest: Manifest, decoding: Decoding = DEFAULT_DECODING) -> dict[int, str]:
    """Row → why its image cannot be read, in row order.

    Every file is really decoded, since a truncated JPEG passes `Image.verify`. Files that decoded are
    remembered by identity and only looked up the next time; the others are tried again.
    """
    paths = manifest.paths()
    identities = cache.file_identities(paths).tolist()
    key = cache.key_of("decoded", str(manifest.root), MAX_PIXELS, decoding.version, decoding.bands)
    stored = cache.read("checked", key)
    known = set(stored["identities"].tolist() if stored else ())

    problems = {row: MISSING for row, identity in enumerate(identities) if not identity}
    rows = [row for row, identity in enumerate(identities) if identity and identity not in known]
    decoded: set[int] = set()
    try:
        verdicts = _decode_all([paths[row] for row in rows], decoding)
        for row, reason in zip(rows, console.progress(verdicts, "Checking images", len(rows)), strict=True):
            if reason:
                problems[row] = reason
            else:
                decoded.add(identities[row])
    finally:  # After Ctrl-C too, so that the next run goes on from here
        if decoded:
            cache.write("checked", key, {"identities": np.fromiter(known | decoded, np.uint64)})
    return dict(sorted(problems.items()))


def _decode_all(paths: list[str], decoding: Decoding, chunk: int = 512) -> Iterator[str]:
    """Each file's problem, or an empty string. Threads suffice: Pillow decodes outside the GIL."""
    # A few files are decoded in less time than it takes to import joblib, which counts the cores.
    with ThreadPoolExecutor(min(usable_cores(), 16) if len(paths) > 64 else 4) as pool:
        for start in range(0, len(paths), chunk):
            yield from pool.map(partial(_decoding_problem, decoding=decoding), paths[start : start + chunk])


def _decoding_problem(path: str, decoding: Decoding) -> str:
    from labelwise.data.images.opening import open_image  # Not for files that decoded before

    try:
        open_image(path, 1, decoding)
    except BrokenImageError as error:
        return error.reason
    return ""
