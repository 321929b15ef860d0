"""Generated photographs, cut from the two that scikit-learn ships."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images


def write_photos(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """JPEG files with a camera's grain, and their table of random labels."""
    folder.mkdir(parents=True)
    random, sources = np.random.default_rng(0), load_sample_images().images
    grain = random.normal(0, 4, (size[1], size[0], 1)).astype(np.int16)
    rows = ["image,labels"]
    for number in range(count):
        top, left = random.integers(200), random.integers(330)
        crop = Image.fromarray(sources[number % 2][top : top + 224, left : left + 300]).resize(size)
        pixels = (np.asarray(crop) + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)
        rows.append(f"{number}.jpg," + "|".join(f"label{k}" for k in random.choice(80, 3, replace=False)))
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"
