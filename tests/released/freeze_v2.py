"""Writes `v2/`. Run it with the code of release 4d588b4 on the path, and never again over the result."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.digits import read_digits
from labelwise.labelling import ledger
from labelwise.labelling.journal import Entry
from labelwise.runs.folder import RunFolder
from labelwise.training.module import Learner

HOME = Path("/tmp/labelwise-v2")
TESTS = Path(__file__).resolve().parent.parent
SMALL = ["recipe.size=32", "recipe.batch_size=8", "trainer.max_epochs=3", "trainer.accelerator=cpu"]
DINOV2 = ["backbone=dinov2_small", "backbone.weights=dinov2", *SMALL]
COMMANDS = {
    "probe": ["data=table", "data.train=labels.csv", "data.group=patient_id", "recipe=probe", *DINOV2],
    # The release split these without regard to the patients, or to the resized copies.
    "tagger": ["experiment=tagger", "data.train=labels.csv", *DINOV2, "recipe.shortest_epoch=0"],
    "classes": ["data=folder", "data.root=classes", "recipe=probe", *DINOV2],
}
COLUMNS = ("probability", "calibrated", "predicted", "a", "b", "epistemic", "familiarity", "is_ood")
PROMISE = {"precision": 0.1, "recall": 0.5}


def write_inputs():
    """Twenty patients of three pictures. The first eight have a resized copy of their first as the third."""
    digits = read_digits(root="drawn", train_images=60, val_images=4)
    for folder in ("images", "new", "classes/a", "classes/b"):
        Path(folder).mkdir(parents=True)
    for row in range(60):
        is_copy = row < 24 and row % 3 == 2
        digits.train.targets[row] = digits.train.targets[row - 2 * is_copy]
        picture = Image.open(digits.train.path(row - 2 * is_copy)).convert("L")
        picture.resize((40, 40) if is_copy else picture.size).save(f"images/{row:02}.png")
        if row < 24:
            shutil.copy(f"images/{row:02}.png", Path("classes", "ab"[row // 3 % 2]))
    for row in range(4):
        Image.open(digits.val.path(row)).convert("L").save(f"new/{row}.png")
    table = pd.DataFrame(digits.train.targets, columns=digits.train.labels)
    table.insert(0, "patient_id", [f"p{row // 3}" for row in range(60)])
    table.insert(0, "image", [f"images/{row:02}.png" for row in range(60)])
    table.to_csv("labels.csv", index=False)
    shutil.rmtree("drawn")
    torch.manual_seed(0)
    shrunken = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    transformers.Dinov2Model(transformers.Dinov2Config(**shrunken, patch_size=8)).save_pretrained("dinov2")


def write_expected(name, result):
    np.savez(f"expected/{name}.npz", **{column: getattr(result, column) for column in (*COLUMNS, "decision")})


def write_runs():
    held_out = {}
    for name, command in COMMANDS.items():
        assert main(["train", *command, f"hydra.run.dir=runs/{name}"]) == 0
        write_expected(name, labelwise.load(f"runs/{name}").predict("new", **PROMISE))
        held_out[name] = RunFolder(Path("runs", name)).predictions("val").images.tolist()
        Path("runs", name, "checkpoint.pt").unlink()
    stop_after(8, [*COMMANDS["tagger"], "hydra.run.dir=runs/unfinished"])
    Path("commands.json").write_text(json.dumps({"commands": COMMANDS, "val": held_out}, indent=1) + "\n")


def stop_after(steps, command):
    step = Learner.training_step

    def signalled(self, *arguments):
        if self.steps_done == steps - 1:
            signal.raise_signal(signal.SIGTERM)
        return step(self, *arguments)

    with mock.patch.object(Learner, "training_step", signalled):
        assert main(["train", *command]) != 0


def write_fitted():
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 6)).astype(np.float32)
    logits, held_out = 4 * features[:, :3], np.arange(300) >= 200
    targets = logits + random.normal(size=(300, 3)) > 0
    np.savez("expected/inputs.npz", features=features[:6] * 1.1, logits=logits[:6] * 1.1)
    for name, given in {"fitted": (), "fitted_on_logits": (logits,)}.items():
        model = labelwise.fit(features, targets, *given, labels=list("xyz"), held_out=held_out)
        model.save(f"runs/{name}")
        new = (each[:6] * 1.1 for each in (features, *given))
        write_expected(name, model.predict(*new, precision=0.8, recall=0.8))


def write_journals():
    """One table that the app began, and one that it made from a list of tags with a blank tail."""
    tags = ["one|two", "two", "one", "", "one", "two"] + [""] * 14
    pd.DataFrame({"image": [f"images/{row:02}.png" for row in range(20)], "tags": tags}).to_csv(
        "tags.csv", index=False
    )
    for table in ("begun.csv", "tags.csv"):
        with ledger.opened(Path(table), Path("images"), {}) as book:
            book.record(Entry(added=["odd", "even"]))
            for row, split in [(30, "train"), (31, "val"), (32, "train"), (33, "train")]:
                image = f"images/{row}.png"
                answers = [(image, "odd", ("no", "yes")[row % 2]), (image, "even", "unsure")]
                book.record(Entry(answers=answers, splits={image: split}))
            book.record(Entry(undo=True))
            book.keep_table()


def write_shards():
    assert (
        main(["predict", "runs/tagger", "new", "--out", "shards.parquet", "--shard-size=3", "--float32"]) == 0
    )


if __name__ == "__main__":
    (HOME / "expected").mkdir(parents=True)
    os.chdir(HOME)
    sys.dont_write_bytecode = True
    write_inputs()
    write_runs()
    write_fitted()
    write_journals()
    write_shards()
    shutil.copytree(HOME, TESTS / "released/v2", ignore=shutil.ignore_patterns("*.lock", "logs"))
