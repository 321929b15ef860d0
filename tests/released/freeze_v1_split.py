"""Writes `v1_split/`, a stopped run on a table with no validation split. Run it as `freeze_v1.py` is run."""

import json
import os
import shutil
from pathlib import Path

from freeze_v1 import HOME, PROBE, stop_after

from labelwise.data.table import read_table_splits

COMMAND = ["data=table", "data.train=digits/train.csv", *PROBE, "hydra.run.dir=runs/lone_table"]

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    shutil.copytree(here / "v1/digits", HOME / "digits", dirs_exist_ok=True)
    os.chdir(HOME)
    stop_after(6, COMMAND)
    shutil.copytree("runs/lone_table", here / "v1_split/run", ignore=shutil.ignore_patterns(".lock"))
    facts = {"command": COMMAND, "val": read_table_splits("digits/train.csv").val.images.tolist()}
    (here / "v1_split/expected.json").write_text(json.dumps(facts, indent=1) + "\n")
