"""The oldest releases that labelwise accepts of its dependencies."""

import tomllib

import pytest
from commands import REPOSITORY
from packaging.requirements import Requirement
from PIL import Image

from labelwise.data.images import open_image

# The newest release of each that was seen to fail.
TOO_OLD = {
    "jinja2": "3.1.0",  # pandas will not write LaTeX with it
    "numpy": "2.1.3",  # `savez` stores `allow_pickle` as an array
    "onnxscript": "0.6.0",  # It cannot convert the graph to our opset
    "pillow": "11.2.1",  # Its wheels have no AVIF
    "pydicom": "3.0.0",  # It downloads examples as it is imported
    "sqlalchemy": "1.4.0",  # Optuna cannot be imported
}


@pytest.mark.parametrize("name", TOO_OLD)
def test_a_release_that_fails_is_not_accepted(name):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    wanted = {each.name: each.specifier for lines in lists for each in map(Requirement, lines)}
    assert TOO_OLD[name] not in wanted[name]


def test_avif_is_read(tmp_path):
    Image.new("RGB", (16, 16), (200, 40, 90)).save(tmp_path / "a.avif")
    assert open_image(tmp_path / "a.avif", 16).getpixel((8, 8)) == pytest.approx((200, 40, 90), abs=5)
