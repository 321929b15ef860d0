import pandas as pd
import pytest
from label_app import COLOURS, App, draw_pictures


@pytest.fixture
def truth(tmp_path):
    return draw_pictures(tmp_path / "pictures", 160)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def app(table, truth):
    """With its labels named, and every image's features ready."""
    app = App(table, truth)
    app.post("/api/labels", names=COLOURS)
    app.settled()
    return app


@pytest.fixture
def write_tags(tmp_path):
    """As `predict` writes them. It is right about red, asks about half of green, and says blue too often."""

    def write(truth):
        decisions = {
            (name, label): "yes" if is_so or (label == "blue" and row % 2) else "no"
            for row, name in enumerate(truth)
            for label, is_so in truth[name].items()
        }
        decisions |= {(name, "green"): "ask" for name in list(truth)[::2]}
        chances = {"yes": 0.9, "ask": 0.6, "no": 0.1}
        rows = [(*cell, chances[it], it != "no", it) for cell, it in decisions.items()]
        table = pd.DataFrame(rows, columns=["image", "label", "probability", "predicted", "decision"])
        table.to_csv(tmp_path / "tags.csv", index=False)
        return tmp_path / "tags.csv", decisions

    return write
