"""The demo's data: scikit-learn's handwritten digits, one to three to a picture, some of them hard to read.

Nothing is downloaded. Two digits never appear in training and make up the OOD set. Training and
validation draw on different source digits.
"""

import io
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from labelwise import atomic
from labelwise.data import cache
from labelwise.data.layout import folder_setting, read_bytes
from labelwise.data.manifest import PRESENT, Manifest, Splits
from labelwise.errors import LabelwiseError

# Part of the cache's folder names: raise it when the pictures change.
DRAWING_VERSION = 1

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
HELD_OUT = (4, 7)
KNOWN = tuple(digit for digit in range(10) if digit not in HELD_OUT)
LABELS = tuple(NAMES[digit] for digit in KNOWN)

SIDE = 48
CELL = SIDE // 2
BLURRED_SHARE = HIDDEN_SHARE = 0.12
MAX_IMAGES = 1_000_000

_SEEDS = {"train": 0, "val": 1, "held_out": 2}


def read_digits(root: Path | str | None = None, train_images: int = 2000, val_images: int = 500) -> Splits:
    """Write the pictures, `train.csv` and `val.csv` into the cache, or into `root`, and return them."""
    _require_count("data.train_images", train_images)
    _require_count("data.val_images", val_images)
    folder = _folder("data.root", root, f"{train_images}-{val_images}")
    manifests: dict[str, Manifest] = {}
    files: dict[str, bytes] = {}
    for split, count in (("train", train_images), ("val", val_images)):
        pictures, present = _pictures(split, count)
        manifests[split] = Manifest.of(folder, list(pictures), LABELS, present[:, KNOWN])
        files |= pictures | {f"{split}.csv": _table(manifests[split])}
    _write(folder, files, "data.root" if root is not None else None)
    note = f"Handwritten digits, one to three a picture, in {folder}."
    return Splits(manifests["train"], manifests["val"], notes=(note,))


def read_held_out_digits(root: Path | str | None = None, images: int = 500) -> dict[str, Manifest]:
    """One OOD set, of pictures that show only the digits kept out of training."""
    _require_count("ood.images", images)
    folder = _folder("ood.root", root, f"{images}-held-out")
    pictures, _ = _pictures("held_out", images)
    _write(folder, pictures, "ood.root" if root is not None else None)
    return {"held_out_digits": Manifest.of(folder, list(pictures))}


def source_rows(split: str, digits: NDArray[np.integer]) -> NDArray[np.intp]:
    """The rows of scikit-learn's table that a split may draw on."""
    if split == "held_out":
        return np.flatnonzero(np.isin(digits, HELD_OUT))
    is_val = np.arange(len(digits)) % 4 == 0
    return np.flatnonzero(np.isin(digits, KNOWN) & (is_val == (split == "val")))


def _require_count(option: str, count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MAX_IMAGES:
        raise LabelwiseError(f"{option}={count} must be a whole number from 1 to {MAX_IMAGES:,}.")


def _folder(option: str, root: Path | str | None, name: str) -> Path:
    in_cache = cache.cache_root() / "digits" / f"v{DRAWING_VERSION}-{name}"
    return in_cache if root is None else folder_setting(option, root)


def _pictures(split: str, count: int) -> tuple[dict[str, bytes], NDArray[np.bool_]]:
    """File name → PNG, and which of the ten digits each shows. Kept in the cache, to restore files from."""
    key = cache.key_of(DRAWING_VERSION, split, count)
    stored = cache.cached("digits", key, lambda: _draw_all(split, count))
    pngs = np.split(stored["bytes"], stored["ends"][:-1])
    return {f"{split}/{row:05}.png": png.tobytes() for row, png in enumerate(pngs)}, stored["present"]


def _draw_all(split: str, count: int) -> cache.Arrays:
    from sklearn.datasets import load_digits

    source = load_digits()
    rows = source_rows(split, source.target)
    scans, shown = source.images[rows] / 16, source.target[rows]
    glyphs = {digit: scans[shown == digit] for digit in np.unique(shown)}
    random = np.random.default_rng(_SEEDS[split])
    choices = list(glyphs)
    pngs, present = [], np.zeros((count, len(NAMES)), bool)
    for row in range(count):
        # The first digit goes by turns, so that even a tiny split shows every label.
        first = choices[row % len(choices)]
        others = [digit for digit in choices if digit != first] if split != "held_out" else choices
        digits = [first, *random.choice(others, random.integers(3), replace=False)]
        present[row, digits] = True
        png = io.BytesIO()
        _compose([random.choice(glyphs[digit]) for digit in digits], random).save(png, "PNG")
        pngs.append(png.getvalue())
    ends = np.cumsum([len(png) for png in pngs])
    return {"bytes": np.frombuffer(b"".join(pngs), np.uint8), "ends": ends, "present": present}


def _compose(glyphs: list[NDArray[np.float64]], random: np.random.Generator) -> Image.Image:
    """Each 8×8 glyph, enlarged, in a quarter of its own."""
    picture = Image.new("L", (SIDE, SIDE))
    for glyph, quarter in zip(glyphs, random.permutation(4).tolist(), strict=False):
        size = int(random.integers(CELL - 4, CELL + 1))
        digit = Image.fromarray((glyph * 255).astype(np.uint8)).resize((size, size), Image.Resampling.BICUBIC)
        left, top = random.integers(CELL - size + 1, size=2).tolist()
        picture.paste(_spoil(digit, random), (quarter % 2 * CELL + left, quarter // 2 * CELL + top))
    return picture


def _spoil(digit: Image.Image, random: np.random.Generator) -> Image.Image:
    """Now and then, blur a digit or cover a band of it, so that some labels are truly ambiguous."""
    luck = random.random()
    if luck < BLURRED_SHARE:
        return digit.filter(ImageFilter.GaussianBlur(random.uniform(2, 4)))
    if luck < BLURRED_SHARE + HIDDEN_SHARE:
        height = round(digit.height * random.uniform(0.35, 0.6))
        top = int(random.integers(digit.height - height + 1))
        digit.paste(64, (0, top, digit.width, top + height))
    return digit


def _table(manifest: Manifest) -> bytes:
    labels = np.array(manifest.labels)
    rows = zip(manifest.images, manifest.targets == PRESENT, strict=True)
    lines = [f"{image},{'|'.join(labels[row])}\n" for image, row in rows]
    return "".join(["image,labels\n", *lines]).encode()


def _write(folder: Path, files: dict[str, bytes], users_option: str | None) -> None:
    """Write what is missing or, in the cache only, different. Runs that race write the same bytes."""
    there = {name: read_bytes(folder / name) for name in files if os.path.lexists(folder / name)}
    stale = [name for name, content in files.items() if there.get(name) != content]
    if users_option and (others := [name for name in stale if name in there]):
        raise LabelwiseError(
            f"{folder / others[0]} exists and is not the file that the demo would write there. "
            f"Name a new folder with {users_option}=DIR."
        )
    for parent in {(folder / name).parent for name in stale}:
        atomic.remove_abandoned(parent)
    for name in stale:
        with atomic.replacing(folder / name, is_one_of_many=True) as partial:
            partial.write_bytes(files[name])
