"""How many near copies are found, and how many other images are tied, for docs/data-checks.md.

Usage: python scripts/near_copies.py SAMPLE_DATA [PAIRS.jpg]

The thresholds were chosen on the training tables, the demo's digits and look-alikes of seed 0. The copies
here are of validation images, and the look-alikes are new. PAIRS.jpg shows the sample's own tied images.
"""

import io
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

from labelwise.data.copies import Pictures
from labelwise.data.digits import read_digits
from labelwise.data.images import bytes_as_rgb, image_sketches, open_image
from labelwise.data.images.decoding import DEFAULT_DECODING
from labelwise.data.images.sketch import SIDE, SKETCH_BYTES, sketch_of
from labelwise.data.manifest import Manifest
from labelwise.data.near_copies import picture_numbers
from labelwise.data.table.label_table import read_label_table

SETS = ("coco", "aerial", "corel5k")
COPIES, AMONG, LOOK_ALIKES = 200, 1000, 300


def saved(picture, quality=90):
    """The sketch of the picture's JPEG file."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return sketch_of(bytes_as_rgb(file.getvalue(), 2 * SIDE, DEFAULT_DECODING, "a copy"))


def cut(picture, left, top, right, bottom):
    width, height = picture.size
    return picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def scaled(picture, factor):
    return picture.resize([round(factor * side) for side in picture.size])


def brightened(picture, factor):
    return ImageEnhance.Brightness(picture).enhance(factor)


CHANGES = {
    "Half the size": lambda picture: saved(scaled(picture, 0.5)),
    "Squeezed to 96 × 96": lambda picture: saved(picture.resize((96, 96))),
    "JPEG quality 30": lambda picture: saved(picture, 30),
    "3 % cut from each edge": lambda picture: saved(cut(picture, *[0.03] * 4)),
    "5 % cut from each edge": lambda picture: saved(cut(picture, *[0.05] * 4)),
    "10 % cut from each edge": lambda picture: saved(cut(picture, *[0.1] * 4)),
    "5 % cut from two edges": lambda picture: saved(cut(picture, 0.05, 0.05, 0, 0)),
    "10 % cut from one edge": lambda picture: saved(cut(picture, 0.1, 0, 0, 0)),
    "15 % brighter": lambda picture: saved(brightened(picture, 1.15)),
    "30 % brighter": lambda picture: saved(brightened(picture, 1.3)),
    "30 % darker": lambda picture: saved(brightened(picture, 0.7)),
    "3 % cut, 10 % brighter, 70 % size, quality 60": lambda picture: saved(
        scaled(brightened(cut(picture, *[0.03] * 4), 1.1), 0.7), 60
    ),
}


def page(random):
    """One letterhead and layout, with other words."""
    picture = Image.new("RGB", (210, 297), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(8)
    draw.rectangle((15, 15, 195, 40), "navy")
    for line in range(20):
        words = ["".join(random.choice(list("etaoinshrdlu"), size)) for size in random.integers(2, 8, 7)]
        draw.text((15, 55 + 11 * line), " ".join(words), "black", font)
    return picture


def chest(random):
    """A drawn stand-in for an X-ray: one anatomy, whose parts vary by a few percent."""
    picture = Image.new("L", (200, 200), 10)
    draw = ImageDraw.Draw(picture)
    organs = [
        (15, 5, 185, 260, 170),
        (35, 35, 92, 165, 60),
        (108, 35, 165, 165, 60),
        (85, 100, 140, 170, 190),
    ]
    for *box, shade in organs:
        draw.ellipse((box + random.normal(0, 4, 4)).tolist(), int(shade + random.normal(0, 8)))
    top, gap = random.normal(40, 4), random.normal(16, 1)
    for rib in range(8):
        draw.arc((30, top + gap * rib, 170, top + gap * rib + 40), 190, 350, 130, 4)
    return picture.filter(ImageFilter.GaussianBlur(2)).convert("RGB")


def frame(scene, random):
    """A fixed camera's view in changing light, with an animal of 10 to 25 % of its width."""
    picture = brightened(scene, random.uniform(0.8, 1.1))
    size = random.uniform(0.1, 0.25) * scene.width
    left, top = random.random(2) * (np.array(scene.size) - size)
    coat = tuple(random.integers(30, 200) + random.integers(0, 40, 3))
    ImageDraw.Draw(picture).ellipse((left, top, left + size, top + 0.6 * size), coat)
    return picture


def look_alikes(scene, seed):
    random = np.random.default_rng(seed)
    kinds = {"Pages": page, "Chests": chest, "Frames": lambda random: frame(scene, random)}
    return {kind: [draw(random) for _ in range(LOOK_ALIKES)] for kind, draw in kinds.items()}


def ties(sketches):
    """The pairs of an image and the first of its near copies."""
    _, firsts, places = np.unique(picture_numbers(sketches), return_index=True, return_inverse=True)
    return [(first, row) for row, first in enumerate(firsts[places].tolist()) if first != row]


def found(sketches, rows, pictures):
    """For each change, the percentage of copies of `pictures` that are tied to their `rows` of `sketches`."""
    shares = []
    for change in CHANGES.values():
        numbers = picture_numbers(np.concatenate([sketches, list(map(change, pictures))]))
        shares.append(100 * np.mean(numbers[rows] == numbers[len(sketches) :]))
    return shares


def measure_set(folder, shown):
    tables = {path.stem: read_label_table(path).manifest for path in folder.glob("[tv]*.csv")}
    whole = Manifest.of(
        folder, np.concatenate([tables[name].images for name in sorted(tables, reverse=True)])
    )
    sketches = image_sketches(whole)
    pairs = ties(sketches)
    shown += [[open_image(whole.path(row)) for row in pair] for pair in pairs]
    print(
        f"{folder.name}: {len(pairs)} of {len(whole):,} tied",
        [whole.images[list(pair)].tolist() for pair in pairs],
    )
    rows = np.random.default_rng(0).permutation(len(tables["val"]))[:COPIES]  # Validation comes first
    return found(sketches[:AMONG], rows, [open_image(whole.path(row)) for row in rows])


def measure_look_alikes(kind, pictures):
    sketches = np.array(list(map(sketch_of, pictures)))
    print(f"{kind}: {len(ties(sketches))} of {len(sketches):,} tied")
    return found(sketches, np.arange(COPIES // 2), pictures[: COPIES // 2])


def measure_digits():
    """The two splits draw on different handwriting, so a tie between them is false."""
    splits = read_digits(val_images=1000)
    fresh = splits.val.take(slice(500, None))
    for name, val in {"the demo's": splits.val.take(slice(500)), "further": fresh}.items():
        count = Pictures.of(val).copies_of(Pictures.of(splits.train)).sum()
        print(f"Digits: {count} of {name} {len(val)} validation images tied to a training image")
    return measure_look_alikes("Digits", list(map(open_image, fresh.paths()[:LOOK_ALIKES])))


def measure_time(scene):
    random = np.random.default_rng(1)
    for count in (3_000, 30_000):
        noisy = sketch_of(scene) + random.normal(0, 4, (count, SKETCH_BYTES))
        start = time.process_time()
        picture_numbers(noisy.clip(0, 255).astype(np.uint8))
        print(f"{count:,} noisy frames of one scene: {time.process_time() - start:.1f} s")


def draw_pairs(pairs, path):
    sheet = Image.new("RGB", (4 * 330, -(-len(pairs) // 4) * 170), "white")
    for number, pair in enumerate(pairs):
        for place, picture in enumerate(pair):
            sheet.paste(picture.resize((160, 160)), (number % 4 * 330 + place * 160, number // 4 * 170))
    sheet.save(path)


if __name__ == "__main__":
    sample, shown = Path(sys.argv[1]), []
    columns = {name: measure_set(sample / name, shown) for name in SETS}
    columns["Digits"] = measure_digits()
    scene = open_image(read_label_table(sample / "corel5k/val.csv").manifest.path(0))
    columns |= {kind: measure_look_alikes(kind, each) for kind, each in look_alikes(scene, 1).items()}
    print("", "Found, %", *columns, "", sep=" | ")
    for change, *shares in zip(CHANGES, *columns.values(), strict=True):
        print("", change, *(f"{share:.0f}" for share in shares), "", sep=" | ")
    measure_time(scene)
    for path in sys.argv[2:]:
        draw_pairs(shown, path)
