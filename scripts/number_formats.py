"""What the quicker number formats cost the tagger in mAP and in its promises.

    python scripts/number_formats.py FOLDER... --out DIR [KEY=VALUE ...]

Each FOLDER holds `train.csv` and `val.csv`. As in `promises.py`, a quarter of their groups are new images, on
which all is measured. The tagger is trained on the rest in float32 and in this machine's default format. The
float32 one then also predicts in the default format, as a model from another machine would. On an x86
CPU without VNNI, the default is that of a CPU with VNNI and bfloat16, by `simulated_kernels.py`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import promises
from simulated_kernels import eight_bit_kernels

from labelwise.data.label_files.splits import read_table_splits
from labelwise.features.outputs import head_pass
from labelwise.features.store import FeatureStore
from labelwise.inference.promises import Promise
from labelwise.metrics.ranking import average_precisions
from labelwise.model.heads import read_raw, table_outputs
from labelwise.model.named_head import NamePrior
from labelwise.model.words import Words
from labelwise.runs.folder import RunFolder
from labelwise.runs.models import load_model
from labelwise.runtime.devices import Runtime

LEVEL = 0.9
SHOWN = (
    "Own precision: reached, %",
    "Own precision: kept within noise, %",
    "Own recall: reached, %",
    "Own recall: kept within noise, %",
    "Answers asked, %",
    "Images flagged, %",
)


def measured(run: RunFolder, precision: str) -> dict[str, float]:
    (classifier, posthoc), backbone = load_model(run.path), run.settings().backbone
    images = run.predictions("test", features=False).manifest
    table = FeatureStore(classifier, images, Runtime.choose(precision=precision)).filled()
    new = head_pass(classifier, images, table)
    new = new.assessed(posthoc.assess(new.network, None))
    logits = {"mAP, all labels": new.logits}
    if backbone.reads_words:
        names = NamePrior(Words.of(backbone).directions(classifier.labels)).head()
        alone = table_outputs(lambda features: read_raw(names(*features), names, features.pooled), table)
        logits["mAP, names alone"] = alone.logits.numpy()
    grant = Promise(LEVEL, LEVEL, True).granted(posthoc.held_out, new.labels, posthoc.false_alarm_rate)
    found = defaultdict(list)
    for name, figure in promises.figures(grant, new):
        found[name].append(figure)
    maps = {name: 100 * average_precisions(each, new.targets)["map"] for name, each in logits.items()}
    return maps | {name: np.mean(found[name]) for name in SHOWN if name in found}


def compared(folder: Path, out: Path, overrides: list[str]) -> pd.DataFrame:
    splits = read_table_splits(folder / "train.csv", folder / "val.csv")
    images = splits.train.followed_by(splits.val)
    exact, quick = (
        promises.trained(images, 0, out / it, [*overrides, f"trainer.precision={it}"])
        for it in ("32-true", "auto")
    )
    columns = {
        "float32": measured(exact, "32-true"),
        "Default": measured(quick, "auto"),
        "Trained in float32": measured(exact, "auto"),
    }
    return pd.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", metavar="FOLDER or KEY=VALUE", nargs="+")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    options = parser.parse_intermixed_args()
    overrides = [word for word in options.words if "=" in word]
    with eight_bit_kernels():
        for folder in (Path(word) for word in options.words if word not in overrides):
            table = compared(folder, options.out / folder.name, overrides)
            print(folder.name, table.to_string(float_format="{:.2f}".format), sep="\n", flush=True)


if __name__ == "__main__":
    main()
