"""Pictures that only their content gives away, and phones' HEIC."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from layouts import jpeg, write
from PIL import Image

from labelwise.data.folder import folder_tables, read_folder
from labelwise.data.images import Decoding, bytes_as_rgb, image_names, open_image
from labelwise.data.table.label_table import read_label_table

HEIC = Path(__file__).with_name("heic")  # Blue, with a red quarter at the top left, as libheif encodes it


@pytest.mark.parametrize("name", ["upright.heic", "turned.heic", "ten-bits.heic"])
def test_heic_is_read_upright_by_its_content(tmp_path, name):
    expected = np.full((64, 96, 3), (30, 60, 200))
    expected[:32, :48] = 220, 40, 30
    for image in (
        open_image(shutil.copy(HEIC / name, tmp_path / "a.jpg"), 16),
        bytes_as_rgb((HEIC / name).read_bytes(), None, Decoding(version=1), name),
    ):
        assert np.abs(np.asarray(image) - expected).mean() < 4
    assert "HEIF" not in Image.OPEN


def test_a_table_of_heic_files_still_finds_their_converted_copies(tmp_path):
    for name in ("a.HEIC", "a.jpg", "b.jpg", "c.HEIC"):
        write(tmp_path / name, jpeg(name))
    table = write(tmp_path / "t.csv", "image,labels\na.HEIC,cat\nb.HEIC,dog\nc.HEIC,cat\n")
    assert read_label_table(table).manifest.images.tolist() == ["a.jpg", "b.jpg", "c.HEIC"]


def test_a_picture_with_no_suffix_is_listed(tmp_path):
    names = []
    for kind in ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000"):
        Image.new("RGB", (16, 16)).save(content := io.BytesIO(), kind)
        names.append(write(tmp_path / kind, content.getvalue()).name)
    for name, content in {
        "1.2.840.77": bytes(128) + b"DICM",
        "a.jpg?v=2": jpeg("a"),
        "phone": (HEIC / "upright.heic").read_bytes(),
    }.items():
        names.append(write(tmp_path / name, content).name)
    others = {
        "LICENSE": b"BM Inc.",
        "empty": b"",
        "DICOMDIR": bytes(128) + b"DICM",
        "a.jpg_original": jpeg("a"),
    }
    for name, content in others.items():
        write(tmp_path / name, content)
    assert list(image_names(tmp_path)) == sorted(names)
    table = write(tmp_path / "t.csv", "image,labels\nhttps://example.org/a.jpg?v=2,cat\n/old/phone,dog\n")
    assert read_label_table(table).manifest.images.tolist() == ["a.jpg?v=2", "phone"]


def test_class_folders_train_on_them_unless_the_run_began_without(tmp_path):
    for row in range(8):
        write(tmp_path / ("cat", "dog")[row % 2] / f"{row}{'.jpg' * (row < 6)}", jpeg(str(row)))
    assert sum(map(len, read_folder(tmp_path).named().values())) == 8
    assert len(folder_tables(tmp_path, earlier_rules=True).first.manifest) == 6


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_a_saturated_pixel_leaves_a_fourth_band_a_band_except_for_earlier_models(tmp_path, kind):
    values = np.random.default_rng(0).integers(1, 200, size=(20, 24, 4), dtype=np.uint8)
    values[3, 4:9, 3] = 255
    Image.fromarray(values).save(path := tmp_path / "tile.jpg", kind, lossless=True)
    assert np.array_equal(open_image(path), values[..., :3])
    over_white = Image.alpha_composite(Image.new("RGBA", (24, 20), "white"), Image.fromarray(values))
    assert np.array_equal(open_image(path, decoding=Decoding(version=2)), over_white.convert("RGB"))

    Image.fromarray(values[..., :3]).save(tmp_path / "plain.png")
    plain, today = [str(tmp_path / "plain.png"), str(write(tmp_path / "a.jpg", jpeg("a")))], Decoding(bits=12)
    assert today.earliest_for(plain) == replace(today, version=2)
    assert today.earliest_for([*plain, str(path)]) == today
