"""A script with no main guard, where processes are spawned as on macOS and Windows."""

import json
import subprocess
import sys

from commands import TINY, assert_same_weights, callback, starting_quickly, train

ONE_EPOCH = "trainer.max_epochs=1"
START = f"""
import multiprocessing
import labelwise

multiprocessing.set_start_method("spawn", force=True)
with open("starts.txt", "a") as file:
    print("started", file=file)
words = {[*TINY, ONE_EPOCH, "hydra.run.dir=run"]}
"""
WITH_WORKERS = """
run = labelwise.train(*words, "trainer.workers=1")
assert len(labelwise.load(run).predict(run.predictions("val").manifest.paths())) == 21
assert __spec__ is None
"""
WITH_RANKS = """
FACTOR = 0

class Idle(labelwise.BCELoss):
    def forward(self, *arguments):
        return FACTOR * super().forward(*arguments)

labelwise.train(*words, "trainer=ddp", "loss=bce", "loss._target_=__main__.Idle", *{own_code})
"""


def run_once(folder, code):
    (folder / "script.py").write_text(START + code)
    how = {"cwd": folder, "env": starting_quickly()}
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    assert (folder / "starts.txt").read_text() == "started\n"


def test_spawned_workers_do_not_run_the_script_again(tmp_path):
    run_once(tmp_path, WITH_WORKERS)
    assert_same_weights(tmp_path / "run", train(tmp_path / "plain", ONE_EPOCH).path)


def test_ranks_do_not_run_the_script_again_and_still_get_its_classes(tmp_path):
    """And those of a --config-dir."""
    run_once(tmp_path, WITH_RANKS.format(own_code=callback("Record", path=tmp_path / "seen.json")))
    assert len(json.loads((tmp_path / "seen.json").read_text())["epochs"]) == 1
    header, row = (line.split(",") for line in (tmp_path / "run/history.csv").read_text().split())
    assert float(row[header.index("train_loss")]) == 0
