"""Label through the app's HTTP interface with the answers of a known table, and finish.

    labelwise label IMAGES --table new.csv        # prints ADDRESS
    python scripts/label_from_table.py ADDRESS known.csv --answers 2000

It gives the app the table's names, and prints what the page would show after every so many answers.
"""

import argparse
import os
import shutil
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import requests

from labelwise.data.label_files.reading import read_label_file

VALUES = {1: "yes", 0: "no", -1: "unsure"}


class Client:
    def __init__(self, address):
        parts = urlsplit(address)
        self.origin, self.token = f"http://{parts.netloc}", parse_qs(parts.query)["token"][0]
        self.http = requests.Session()
        self.http.trust_env = False  # No proxy may see the token.
        self.http.headers["Authorization"] = f"Bearer {self.token}"

    def get(self, path, **query):
        return self._checked(self.http.get(self.origin + path, params=query))

    def post(self, path, **body):
        return self._checked(self.http.post(self.origin + path, json=body))

    def once_done(self, work):
        """The state, once every image has its features and it is not `learning`, or not `refitting`."""
        while (state := self.get("/api/state"))[work] or state["unprepared"]:
            time.sleep(0.5)
        return state

    @staticmethod
    def _checked(reply):
        if not reply.ok:
            raise RuntimeError(f"{reply.status_code}: {reply.text}")
        return reply.json()


class Oracle:
    """Knows a table. `folder` holds the app's own, from which its image names start."""

    def __init__(self, table, folder):
        self.known, self.folder = read_label_file(table).manifest, Path(folder)
        self.rows = {os.path.realpath(path): row for row, path in enumerate(self.known.paths())}

    def value(self, name, label):
        row = self.rows.get(os.path.realpath(self.folder / name))
        return "unsure" if row is None else VALUES[self.known.targets[row, self.known.labels.index(label)]]

    def answers(self, question):
        return [
            {"image": image["id"], "label": label, "value": self.value(image["name"], label)}
            for image in question["images"]
            for label in question["labels"]
        ]


def row_of(state, images):
    quality = state["quality"]
    measured = "{:.3f} ({:.3f} to {:.3f})".format(*quality["map"]) if quality["map"] else "–"
    accepted = sum(label["verdict"] == "accept" for label in state["labels"])
    counts = (state["answers"], state["looks"], images, quality["images"], accepted)
    return f"| {' | '.join(f'{count:,}' for count in counts)} | {measured} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("address", help="as `labelwise label` prints it")
    parser.add_argument("table", type=Path, help="the known labels")
    parser.add_argument(
        "--answers", type=int, nargs="+", required=True, help="when to print; it ends at the last"
    )
    parser.add_argument("--keep", type=Path, help="a folder for a copy of the app's table at each of those")
    parser.add_argument(
        "--growth",
        type=float,
        default=0.0,
        help="wait for the refit only once the answers have grown by this share, and not after each question",
    )
    options = parser.parse_args()

    app = Client(options.address)
    state = app.get("/api/state")
    table, seen, answers, learnt = Path(state["table"]), set(), state["answers"], 0
    oracle = Oracle(options.table, table.parent)
    if not state["labels"]:
        app.post("/api/labels", names=oracle.known.labels)
    print(
        "| Answers | Looks | Images | Random sample | Accepted labels | mAP on the sample |\n"
        + "|---" * 6
        + "|"
    )
    for enough in sorted(options.answers):
        while answers < enough and (asked := app.get("/api/question"))["images"]:
            app.post("/api/answers", answers=(given := oracle.answers(asked)))
            seen.update(image["id"] for image in asked["images"])
            if (answers := answers + len(given)) > (1 + options.growth) * learnt:
                learnt = app.once_done("learning")["answers"]
        print(row_of(app.once_done("refitting"), len(seen)), flush=True)
        if options.keep:
            time.sleep(2)  # The table follows the journal.
            shutil.copy(table, options.keep / f"{answers}.csv")
    print("Run folder:", app.post("/api/finish")["run"])


if __name__ == "__main__":
    main()
