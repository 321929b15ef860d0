import json
from textwrap import dedent

import pytest
from PIL import Image

from labelwise.cli.main import main
from labelwise.data.table.label_table import read_label_table


@pytest.fixture
def write(tmp_path):
    def write(text, name="labels.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def read(write):
    return lambda text, **options: read_label_table(write(text), find_images=False, **options)


@pytest.fixture
def pictures(tmp_path):
    """Write images that all differ."""
    count = iter(range(256))

    def pictures(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), next(count)).save(tmp_path / name, "PNG")

    return pictures


@pytest.fixture
def run_json(capsys):
    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run
