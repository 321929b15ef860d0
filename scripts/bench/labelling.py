"""How long the labelling app takes from a saved grid to the next one's pictures."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import requests
from harness import Row, Setting, seconds
from PIL import Image

LABELS = [f"thing {k}" for k in range(80)]
GRIDS = 100
SECONDS_AN_IMAGE = 0.25  # To tag a whole one. Any quicker, and no features would be left to ask about.


def _write_images(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (count, 4, 4, 3), np.uint8)):
        Image.fromarray(pixels).resize((300, 224), Image.Resampling.BILINEAR).save(folder / f"{number}.jpg")


@contextmanager
def _app(folder: Path) -> Iterator[tuple[requests.Session, str]]:
    """At 28 pixels DINOv2 soon has every image's features, and they are as wide as ever."""
    words = ["label", folder / "images", "--table", folder / "labels.csv", "recipe.size=28"]
    start = partial(subprocess.Popen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with start([sys.executable, "-m", "labelwise", *words]) as process, requests.Session() as http:
        try:
            origin, token = re.findall(r"(http://\S+)/\?token=(\S+)", process.stdout.readline())[0]
            http.trust_env, http.params = False, {"token": token}
            http.hooks["response"].append(lambda reply, **_: reply.raise_for_status())
            yield http, origin
        finally:
            process.terminate()


def _waits(http: requests.Session, origin: str) -> Iterator[float]:
    """In ms. It answers a grid at once, so a refit is always under way."""
    random, asked = np.random.default_rng(0), http.get(f"{origin}/api/question").json()

    def step() -> None:
        cells = [(image["id"], label) for image in asked["images"] for label in asked["labels"]]
        values = random.choice(["yes", "no"], len(cells), p=(0.2, 0.8))
        answers = [
            {"image": row, "label": label, "value": value}
            for (row, label), value in zip(cells, values, strict=True)
        ]
        http.post(f"{origin}/api/answers", json={"answers": answers})
        asked.update(http.get(f"{origin}/api/question").json())
        for image in asked["images"]:
            http.get(f"{origin}/images/{image['id']}")

    while True:
        wait = 1e3 * seconds(step)
        if asked["kind"] == "grid":
            yield wait
        else:
            time.sleep(SECONDS_AN_IMAGE)


def _slow_waits(folder: Path, images: int) -> tuple[float, float]:
    """The 95th percentile from the first grid on, and once every image has its features."""
    _write_images(folder / "images", images)
    with _app(folder) as (http, origin):
        http.post(f"{origin}/api/labels", json={"names": LABELS})
        waits = _waits(http, origin)
        early = np.fromiter(waits, float, GRIDS)
        while http.get(f"{origin}/api/state").json()["unprepared"]:
            time.sleep(1)
        return np.percentile(early, 95), np.percentile(np.fromiter(waits, float, GRIDS), 95)


def next_grid(setting: Setting) -> Iterator[Row]:
    few, many = (_slow_waits(setting.scratch / f"label{images}", images) for images in (1_000, 20_000))
    for when, small, large in zip(("at the start", "with all features"), few, many, strict=True):
        work = f"The app's next grid among 20,000 images, {when}"
        yield Row(work, f"{large:.0f} ms", f"among 1,000: {small:.0f} ms", large, "ms")
