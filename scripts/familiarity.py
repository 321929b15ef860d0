"""The share of OOD images that `is_ood` flags under each basis of familiarity, as a Markdown table.

    python scripts/familiarity.py RUN...

Each run needs OOD sets, as from `ood=sample`. A cell is the mean over those, in per cent: at the default
false-alarm rate, and in brackets at 0.05.
"""

import argparse
from pathlib import Path
from typing import get_args

import numpy as np

from labelwise.config import FALSE_ALARM_RATE, FamiliarityBasis
from labelwise.ood.familiarity import Familiarity
from labelwise.runs.folder import RunFolder
from labelwise.runs.predictions import OOD

BASES = get_args(FamiliarityBasis)


def cell(run: RunFolder, basis: FamiliarityBasis) -> str:
    familiarity = Familiarity.fit(run.predictions("train").outputs, run.predictions("val").outputs, 0, basis)[
        0
    ]
    found = [familiarity(run.predictions(it).outputs)[0] for it in run.splits() if it.startswith(OOD)]
    strict, loose = (
        100 * np.mean([(each < rate).float().mean() for each in found]) for rate in (FALSE_ALARM_RATE, 0.05)
    )
    return f"{strict:.0f} ({loose:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+")
    print("| Run |", *(f"{basis} |" for basis in BASES))
    print("|---|" + "--:|" * len(BASES))
    for path in parser.parse_args().runs:
        print(f"| {path.name} |", *(f"{cell(RunFolder.finished(path), basis)} |" for basis in BASES))


if __name__ == "__main__":
    main()
