"""The tagger's mAP after each round of questions, through the commands that a user types.

    python scripts/question_rounds.py train.csv val.csv FOLDER [--seed N] [OVERRIDES]

It starts from 100 random images of train.csv, and answers `select --questions` from the rest of that table.
"""

import argparse
import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

import labelwise
from labelwise.cli.main import main as command
from labelwise.data.label_files.reading import read_label_file
from labelwise.paper.studies.questions import ROUNDS

START = 100


def questions(run, pool, count):
    with redirect_stdout(io.StringIO()) as printed:
        if command(["select", str(run.path), str(pool), "--count", str(count), "--questions"]):
            raise SystemExit("select failed.")
    return pd.read_csv(io.StringIO(printed.getvalue()), dtype=str, keep_default_na=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("train", "val", "folder"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", type=int, default=0)
    options, overrides = parser.parse_known_args()
    manifest, folder = read_label_file(options.train).manifest, options.folder
    known = pd.DataFrame(manifest.targets, pd.Index(manifest.paths(), name="image"), manifest.labels)
    (folder / "answers").mkdir(parents=True)
    start = known.iloc[np.random.default_rng(options.seed).permutation(len(known))[:START]]
    start.to_csv(folder / "start.csv")
    known[[]].to_csv(folder / "pool.csv")

    def train(table, name, *more):
        data = [f"data.train={table}", f"data.val={options.val}", f"seed={options.seed}", *more, *overrides]
        with redirect_stdout(None):
            return labelwise.train("experiment=tagger", *data, f"hydra.run.dir={folder / name}")

    whole = train(options.train, "whole").metrics()["val"]["map"]
    run, seen, answers = train(folder / "start.csv", "round-0"), set(start.index), 0
    print(f"| Answers | Images looked at | mAP | ÷ all labelled, {whole:.3f} |\n|---|---|---|---|")
    for number, each in enumerate((0, *ROUNDS)):
        if each:
            asked = questions(run, folder / "pool.csv", each * len(known.columns))
            asked["value"] = [known.loc[cell] for cell in zip(asked.image, asked.label, strict=True)]
            asked.to_csv(folder / f"answers/{number}.csv", index=False)
            run = train(folder / "start.csv", f"round-{number}", f"data.answers={folder / 'answers'}")
            seen, answers = seen | set(asked.image), answers + len(asked)
        found = run.metrics()["val"]["map"]
        print(f"| {answers:,} | {len(seen):,} | {found:.3f} | {found / whole:.3f} |", flush=True)


if __name__ == "__main__":
    main()
