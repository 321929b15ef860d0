"""A running `labelwise label`, on pictures whose labels are the colours in them."""

import re

import numpy as np
import requests
from commands import Command
from PIL import Image

from labelwise.data.label_files.reading import read_label_file

COLOURS = ["red", "green", "blue"]
SMALL = [
    "backbone=tiny",
    "recipe.size=32",
    "trainer.accelerator=cpu",
    "trainer.max_epochs=4",
    "recipe.shortest_epoch=256",
    "promise_folds=2",
]


def draw_pictures(folder, count, seed=0):
    """Each file's name, and whether it has each colour."""
    folder.mkdir()
    random, truth = np.random.default_rng(seed), {}
    for number in range(count):
        present, pixels = random.random(3) < 0.4, random.integers(0, 60, (32, 32, 3), np.uint8)
        for channel in np.flatnonzero(present):
            top, left = random.integers(0, 12, 2)
            pixels[top : top + 20, left : left + 20, channel] = 255
        Image.fromarray(pixels).save(folder / f"{number:03}.png")
        truth[f"{folder.name}/{number:03}.png"] = dict(zip(COLOURS, present.tolist(), strict=True))
    return truth


def command(table, *more):
    return Command("label", table.parent / "pictures", "--table", table, *SMALL, *more)


def cells_in(table):
    """As any other command reads them."""
    manifest = read_label_file(table).manifest
    return {
        (image, label): bool(cell)
        for image, row in zip(manifest.images.tolist(), manifest.targets, strict=True)
        for label, cell in zip(manifest.labels, row, strict=True)
        if cell >= 0
    }


def true_cells(app, questions):
    asked = ((image["name"], label) for it in questions for image in it["images"] for label in it["labels"])
    return {cell: app.shows(*cell) for cell in asked}


class App:
    def __init__(self, table, truth, *more):
        self.truth, self.names, self.command = truth, list(truth), command(table, *more)
        self.command.wait_until(self._printed)
        self.address, self.origin, self.token = self._printed().group(0, 1, 2)
        self.http = requests.Session()
        self.http.trust_env, self.http.params = False, {"token": self.token}

    def _printed(self):
        return re.search(r"(http://\S+)/\?token=(\S+)(?=\n)", self.command.output)

    def get(self, path, **query):
        reply = self.http.get(self.origin + path, params=query)
        assert reply.ok, reply.text
        return reply.json()

    def post(self, path, status=200, **body):
        reply = self.http.post(self.origin + path, json=body)
        assert reply.status_code == status, reply.text
        return reply.json()

    def state_once(self, condition):
        self.command.wait_until(lambda: condition(self.get("/api/state")))
        return self.get("/api/state")

    def settled(self):
        return self.state_once(lambda state: not (state["refitting"] or state["unprepared"]))

    def answer(self, status=200, **wish):
        """Answers the next question truly, and returns it."""
        asked = self.get("/api/question", **wish)
        answers = [
            {
                "image": image["id"],
                "label": label,
                "value": "yes" if self.shows(image["name"], label) else "no",
            }
            for image in asked["images"]
            for label in asked["labels"]
        ]
        self.post("/api/answers", status, answers=answers)
        return asked

    def found(self, **query):
        """The gallery's images, by name."""
        return [self.names[row] for row in self.get("/api/gallery", **query)["ids"]]

    def give(self, rows, label, value):
        return self.post("/api/answers/selection", images=list(rows), label=label, value=value)

    def answer_until_done(self, **wish):
        questions = []
        while self.get("/api/question", **wish)["kind"] != "done":
            questions.append(self.answer(**wish))
        return questions

    def shows(self, name, label):
        return self.truth[name].get(label, False)

    def stop(self):
        self.command.terminate()
        return self.command.finish()
