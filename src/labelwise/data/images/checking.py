"""Looking through a data set before it is used: which files fail, and what the others are like."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from labelwise import console
from labelwise.data import cache
from labelwise.data.images.decoding import DEFAULT_DECODING, Decoding
from labelwise.data.images.refusals import MAX_PIXELS, MISSING, BrokenImageError
from labelwise.data.images.sketch import SIDE, SKETCH_BYTES, Sketches, sketch_of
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
    identities, prefix = cache.file_identities(manifest.paths()), _prefix(manifest, decoding)
    is_new = identities != 0
    for key in cache.keys_below("checked", prefix):
        if index := cache.read("checked", key, only="identities"):
            is_new &= ~np.isin(identities, index["identities"])
    problems = dict.fromkeys(np.flatnonzero(identities == 0).tolist(), MISSING)
    return dict(sorted((problems | _decode(manifest, identities, is_new, decoding)[0]).items()))


def image_sketches(manifest: Manifest) -> Sketches:
    """From the same decoding as `image_problems`, so that either spares the other."""
    identities, prefix = cache.file_identities(manifest.paths()), _prefix(manifest, DEFAULT_DECODING)
    sketches, is_new = np.zeros((len(manifest), SKETCH_BYTES), np.uint8), identities != 0
    for _, stored, rows, places in cache.entries_with("checked", prefix, identities, is_new):
        sketches[rows], is_new[rows] = stored["sketches"][places], False
    for row, sketch in _decode(manifest, identities, is_new, DEFAULT_DECODING)[1].items():
        sketches[row] = sketch
    return sketches


def _prefix(manifest: Manifest, decoding: Decoding) -> str:
    return cache.key_of("sketched", str(manifest.root), MAX_PIXELS, decoding.version, decoding.bands)


def _decode(
    manifest: Manifest, identities: NDArray[np.uint64], is_new: NDArray[np.bool_], decoding: Decoding
) -> tuple[dict[int, str], dict[int, NDArray[np.uint8]]]:
    """By row, the new images' problems and the others' sketches, which become an entry of the cache."""
    rows = np.flatnonzero(is_new).tolist()
    paths = list(compress(manifest.paths(), is_new))
    problems, sketches = {}, {}
    try:
        # With no depth, so that a file has one sketch whichever model asks.
        results = _decode_all(paths, replace(decoding, bits=None))
        shown = console.progress(results, "Checking images", len(rows)) if rows else ()
        for row, result in zip(rows, shown, strict=True):
            if isinstance(result, str):
                problems[row] = result
            else:
                sketches[row] = result
    finally:  # After Ctrl-C too, so that the next run goes on from here
        if sketches:
            entry = {"identities": identities[list(sketches)], "sketches": np.array(list(sketches.values()))}
            name = cache.key_of(entry["identities"].tolist())
            cache.write("checked", f"{_prefix(manifest, decoding)}/{name}", entry)
    return problems, sketches


def _decode_all(paths: list[str], decoding: Decoding, chunk: int = 512) -> Iterator[NDArray[np.uint8] | str]:
    """Each file's sketch, or its problem. Threads suffice: Pillow decodes outside the GIL."""
    # A few files are decoded in less time than it takes to import joblib, which counts the cores.
    with ThreadPoolExecutor(min(usable_cores(), 16) if len(paths) > 64 else 4) as pool:
        for start in range(0, len(paths), chunk):
            yield from pool.map(partial(_decoded, decoding=decoding), paths[start : start + chunk])


def _decoded(path: str, decoding: Decoding) -> NDArray[np.uint8] | str:
    from labelwise.data.images.opening import open_image  # Not for files that decoded before

    try:
        return sketch_of(open_image(path, 2 * SIDE, decoding))
    except BrokenImageError as error:
        return error.reason
