"""Made-up photos, and the changes that make near copies of them."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

CHANGES = {
    "resized": lambda picture: picture.resize((60, 48)),
    "recompressed": lambda picture: picture,
    "cropped": lambda picture: picture.crop((5, 4, 115, 86)),
    "cropped at one edge": lambda picture: picture.crop((8, 0, 120, 90)),
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.2),
}


def scene(seed):
    random = np.random.default_rng(seed)
    picture = Image.fromarray(random.integers(30, 220, (3, 4, 3), np.uint8)).resize((120, 90))
    for corner in random.integers(0, (100, 70), (8, 2)):
        box = [*corner, *(corner + random.integers(8, 30, 2))]
        ImageDraw.Draw(picture).ellipse(box, tuple(random.integers(256, size=3)))
    return picture


def saved(folder, pictures, quality=90):
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(exist_ok=True)
        picture.save(folder / name, quality=quality)
    return list(pictures)
