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
