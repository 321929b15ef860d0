"""Writes `v1/`. Run it with the code of release 351df57 on the path, and never again over the result."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from PIL import Image

import labelwise
from labelwise.cli.main import main
from labelwise.data.digits import read_digits, read_held_out_digits
from labelwise.training.checkpoint import Checkpoints

HOME = Path("/tmp/labelwise-v1")
TABLE = ["data=table", "data.train=digits/train.csv", "data.val=digits/val.csv"]
SMALL = ["recipe.size=32", "recipe.batch_size=8", "trainer.max_epochs=3", "trainer.accelerator=cpu"]
PROBE, NETWORK = ["backbone=tiny", "recipe=probe", *SMALL], ["backbone=tiny", "recipe=demo", *SMALL]
PLUG_INS = [*TABLE, *SMALL, "recipe=demo", "loss=focal", "backbone=narrow", "--config-dir", "mine"]
OOD = ["ood=folder", "ood.root=ood", "ood.scores.odin.steps=[0.004]", "ood.scores.mahalanobis.steps=[0.005]"]
COMMANDS = {
    "beta": [*TABLE, *NETWORK, "recipe.hidden=12", *OOD],
    "bce": [*TABLE, *PROBE, "loss=bce", "estimator=trained"],
    "dirichlet": ["data=folder", "data.root=classes", *PROBE, "loss=dirichlet"],
    "dinov2": [*TABLE, *SMALL, "recipe=probe", "backbone=dinov2_small", "backbone.weights=dinov2"],
    "plug_ins": PLUG_INS,
}
# Each is the start of a run above, stopped after so many of its twelve steps.
UNFINISHED = {"mid_epoch": ("plug_ins", 6), "epoch_end": ("plug_ins", 4), "unfinished_probe": ("bce", 9)}
FILES = {
    "mine/focal.py": """from torch.nn.functional import logsigmoid

import labelwise


class Focal(labelwise.Loss):
    def __init__(self, link, gamma):
        super().__init__(link)
        self.gamma = gamma

    def cells(self, logits, beta, targets):
        margin = (2 * targets - 1) * logits
        return -((-margin).sigmoid() ** self.gamma) * logsigmoid(margin)
""",
    "mine/narrow.py": """import timm


@timm.models.register_model
def narrow_resnet(pretrained=False, **settings):
    block = timm.models.resnet.BasicBlock
    return timm.models.ResNet(block, (1, 1, 1, 1), channels=(4, 4, 4, 8), num_classes=0)
""",
    "mine/loss/focal.yaml": "name: focal\n_target_: focal.Focal\nlink: softplus\ngamma: 2.0\n",
    "mine/backbone/narrow.yaml": "name: narrow\nmodel: narrow_resnet\nmodule: narrow\nweights: random\n",
}
COLUMNS = ("probability", "calibrated", "predicted", "a", "b", "epistemic", "familiarity", "is_ood")


def write_inputs():
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    digits = read_digits(root="digits", train_images=32, val_images=20)
    (held_out,) = read_held_out_digits(images=6).values()
    Path("ood/unseen").mkdir(parents=True)
    for row in range(len(held_out)):
        shutil.copy(held_out.path(row), "ood/unseen")
    for row in range(15):
        folder = Path("classes", "abc"[row % 3])
        folder.mkdir(parents=True, exist_ok=True)
        Image.open(digits.train.path(row)).resize((12, 12)).save(folder / f"{row}.png")
    torch.manual_seed(0)
    shrunken = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    transformers.Dinov2Model(transformers.Dinov2Config(**shrunken, patch_size=8)).save_pretrained("dinov2")


def write_expected(name, result):
    arrays = {column: getattr(result, column) for column in COLUMNS}
    np.savez(f"expected/{name}.npz", **{key: value for key, value in arrays.items() if value is not None})


def stop_after(steps, command):
    save = Checkpoints._save

    def save_and_stop(self, learner, trainer):
        save(self, learner, trainer)
        if learner.steps_done == steps:
            raise SystemExit(1)

    with mock.patch.object(Checkpoints, "_save", save_and_stop), suppress(SystemExit):
        main(["train", "trainer.checkpoint_seconds=0", *command])


def write_runs():
    names = {}
    for name, command in COMMANDS.items():
        assert main(["train", *command]) == 0
        (run,) = Path("outputs").iterdir()
        names[name] = run.name
        run = run.rename(f"runs/{name}")
        write_expected(name, labelwise.load(run).predict("ood/unseen"))
        if name != "plug_ins":
            (run / "checkpoint.pt").unlink()
    for name, (whole, steps) in UNFINISHED.items():
        stop_after(steps, [f"hydra.run.dir=runs/{name}", *COMMANDS[whole]])
    Path("outputs").rmdir()
    Path("commands.json").write_text(json.dumps({"commands": COMMANDS, "names": names}, indent=1) + "\n")


def write_fitted():
    random = np.random.default_rng(0)
    features = random.normal(size=(120, 6)).astype(np.float32)
    model = labelwise.fit(features, features[:, :3] + random.normal(size=(120, 3)) > 0, labels=list("xyz"))
    model.save("runs/fitted")
    np.save("expected/features.npy", features[:6] * 1.5)
    write_expected("fitted", model.predict(features[:6] * 1.5))


if __name__ == "__main__":
    out = Path(__file__).resolve().parent / "v1"
    for folder in ("runs", "expected"):
        (HOME / folder).mkdir(parents=True)
    os.chdir(HOME)
    sys.dont_write_bytecode = True
    write_inputs()
    write_runs()
    write_fitted()
    shutil.copytree(HOME, out, ignore=shutil.ignore_patterns(".lock"))
