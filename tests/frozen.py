"""Working on a copy of what a release stored."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

RELEASED = Path(__file__).parent / "released"


def thawed(version, tmp_path, monkeypatch):
    """A copy to work in, as the current folder. Nothing but the paths of its images is changed."""
    home, written_in = shutil.copytree(RELEASED / version, tmp_path / "home"), f"/tmp/labelwise-{version}"
    for path in home.glob("runs/*/config.yaml"):
        path.write_text(path.read_text().replace(written_in, str(home)))
    for path in home.glob("runs/*/predictions/**/*.npz"):
        arrays = dict(np.load(path))
        np.savez(path, **arrays | {"root": str(arrays["root"]).replace(written_in, str(home))})
    monkeypatch.chdir(home)
    return home


def assert_as_released(name, found, columns=None):
    expected = np.load(f"expected/{name}.npz")
    for column in columns or expected:
        np.testing.assert_allclose(
            np.asarray(found(column), float).ravel(), expected[column].ravel(), rtol=2e-3, atol=1e-4
        )


def stored_figures(run):
    metrics = pd.json_normalize(json.loads(Path(run, "metrics.json").read_text())).iloc[0]
    return {key: value for key, value in metrics.items() if not isinstance(value, list)}
