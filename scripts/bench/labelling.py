"""How long the labelling app takes over the next grid and over a search, while it refits."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import requests
import torch
from harness import Row, Setting, apart, seconds
from PIL import Image
from torch.nn.functional import normalize

from labelwise.cli.overrides import composed, plain
from labelwise.config import Settings
from labelwise.features.store import FeatureStore
from labelwise.labelling.images import Images
from labelwise.model.features import Features
from labelwise.model.words import EVERYDAY_WORDS

IMAGES = 20_000
LABELS = EVERYDAY_WORDS[:80]
TURNS = 100
CARDS = 40  # That a window shows


def images_with_noise(folder: Path, count: int, size: tuple[int, int]) -> tuple[Images, Settings]:
    """SigLIP 2 would take hours, so the cache is filled with noise of its features' size."""
    (folder / "images").mkdir(parents=True)
    names = [f"images/{number}.jpg" for number in range(count)]
    for name, pixels in zip(
        names, np.random.default_rng(0).integers(0, 256, (count, 4, 4, 3), np.uint8), strict=True
    ):
        Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR).save(folder / name)
    settings = Settings.parse(plain(composed("config", ["experiment=tagger", "data.train=labels.csv"])))
    images = Images(folder.resolve(), names, settings)
    classifier = images.features.classifier
    width = classifier.patch_shape[-1]
    patches = normalize(torch.randn(256, *classifier.patch_shape), dim=-1) * width**0.5

    def noise(pixels: torch.Tensor) -> Features:
        pooled = normalize(torch.randn(len(pixels), width)) * width**0.5
        return Features(pooled, patches[torch.randint(len(patches), [len(pixels)])])

    network = torch.nn.Module()
    network.preprocessing, network.features = classifier.preprocessing, noise
    images.features = FeatureStore(classifier, images.manifest, images.runtime, network)
    images.features.filled()
    return images, settings


def _write_images_and_features(folder: Path) -> None:
    images_with_noise(folder, IMAGES, (300, 224))


@contextmanager
def _app(folder: Path) -> Iterator[Callable[..., requests.Response]]:
    """A function that GETs a path, or POSTs a `json` to it."""
    words = ["label", folder / "images", "--table", folder / "labels.csv", "--labels", ",".join(LABELS)]
    start = partial(subprocess.Popen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with start([sys.executable, "-m", "labelwise", *words]) as process, requests.Session() as http:
        try:
            origin, token = re.findall(r"(http://\S+)/\?token=(\S+)", process.stdout.readline())[0]
            http.trust_env, http.params = False, {"token": token}
            http.hooks["response"].append(lambda reply, **_: reply.raise_for_status())
            yield lambda path, json=None, **query: http.request(
                "POST" if json else "GET", origin + path, params=query, json=json
            )
        finally:
            process.terminate()


def _waits(call: Callable[..., requests.Response]) -> dict[str, list[float]]:
    """In ms. It answers a grid at every turn, so a refit is always under way."""
    random, asked = np.random.default_rng(0), call("/api/question").json()

    def next_grid() -> None:
        cells = [(image["id"], label) for image in asked["images"] for label in asked["labels"]]
        values = random.choice(["yes", "no"], len(cells), p=(0.2, 0.8))
        answers = [
            {"image": row, "label": label, "value": value}
            for (row, label), value in zip(cells, values, strict=True)
        ]
        call("/api/answers", {"answers": answers})
        asked.update(call("/api/question").json())
        for image in asked["images"]:
            call(f"/images/{image['id']}")

    def search(**query: object) -> None:
        if ids := call("/api/gallery", **query).json()["ids"][:CARDS]:
            call("/api/images", ids=",".join(map(str, ids)))

    works = {
        "next grid, from saving to its 12 pictures": next_grid,
        "search by new words": lambda: search(words=" and a ".join(random.choice(EVERYDAY_WORDS, 3))),
        "search by likeness": lambda: search(like=random.integers(IMAGES)),
        "search by file name": lambda: search(name=random.integers(100)),
    }
    turns = [[1e3 * seconds(work) for work in works.values()] for _ in range(TURNS)]
    if not call("/api/state").json()["learning"]:
        raise RuntimeError("No refit was under way.")
    return dict(zip(works, zip(*turns, strict=True), strict=True))


def next_grid(setting: Setting) -> Iterator[Row]:
    apart(_write_images_and_features, folder := setting.scratch / "label")
    with _app(folder) as call:
        _wait_for_first_scores(call)
        for work, waits in _waits(call).items():
            middle, slow = np.percentile(waits, [50, 95])
            yield Row(
                f"The app among {IMAGES:,} images: {work}",
                f"{slow:.0f} ms",
                f"median: {middle:.0f} ms",
                slow,
                "ms",
            )


def _wait_for_first_scores(call: Callable[..., requests.Response]) -> None:
    while call("/api/state").json()["learning"]:
        time.sleep(1)
