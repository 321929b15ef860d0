"""A new word for 100,000 images whose features are cached."""

import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from archive import tag_rate
from harness import Row, Setting, apart, python, seconds
from labelling import images_with_noise

from labelwise.data.cache import cache_root
from labelwise.labelling.names import Names
from labelwise.labelling.search import by_direction

IMAGES, BEST = 100_000, 200
_WORDS = ("red kite", "a child on a swing", "harbour at night", "snow", "two horses")


def _search_seconds(folder: Path) -> float:
    """In the app, which has the text encoder and the whole images' features at hand."""
    images, settings = images_with_noise(folder, IMAGES, (8, 8))
    names, among = Names(settings), np.ones(IMAGES, bool)
    names.load_encoder()

    def search(words: str) -> None:
        if len(by_direction(images, names.sought(words), among)[1]) < BEST:
            raise RuntimeError(f"Fewer than {BEST} images were scored by their patches.")

    return statistics.median(seconds(partial(search, words)) for words in _WORDS)


def new_word(setting: Setting) -> Iterator[Row]:
    folder, first = setting.scratch / "archive", IMAGES / tag_rate(setting)
    usual, os.environ["LABELWISE_CACHE"] = os.environ["LABELWISE_CACHE"], str(folder / "cache")
    searched = apart(_search_seconds, folder)
    size = sum(file.stat().st_size for file in (cache_root() / "features").rglob("*.*")) / IMAGES / 1e3
    words = [
        "-m",
        "labelwise",
        "tag",
        folder / "images",
        "--labels",
        "kingfisher",
        "--out",
        folder / "tags.csv",
    ]
    again = seconds(partial(python, *words))
    os.environ["LABELWISE_CACHE"] = usual
    work = f"One new word on {IMAGES:,} cached images"
    yield Row(f"{work}: `tag`", f"{again:.1f} s", f"first pass: {first:,.0f} s", 100 * again / first, "%")
    yield Row(f"{work}: the app's best {BEST}", f"{searched:.2f} s", "", searched, "s")
    yield Row("Cached features an image", f"{size:.1f} kB", "", size, "kB")
