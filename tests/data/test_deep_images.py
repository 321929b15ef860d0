"""More than eight bits, and more than three bands."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from layouts import write
from PIL import Image

from labelwise.data.images import (
    FIRST_DECODING,
    BrokenImageError,
    Decoding,
    as_rgb,
    image_problems,
    learnt_from,
    open_image,
)
from labelwise.data.manifest import Manifest

BANDS = np.random.default_rng(0).integers(256, size=(20, 24, 13), dtype=np.uint8)
GREY, COLOUR, INFRARED = BANDS[..., 0], BANDS[..., :3], BANDS[..., 3] // 2


def deep(values, bits):
    return np.round(values / 255 * (2**bits - 1)).astype(np.uint16)


def png(path, values):
    """Pillow writes no 16-bit colour."""
    height, width, bands = np.atleast_3d(values).shape
    header = struct.pack(">IIBB3x", width, height, 8 * values.itemsize, {1: 0, 2: 4, 3: 2, 4: 6}[bands])
    rows = b"".join(b"\0" + row.astype(values.dtype.newbyteorder(">")).tobytes() for row in values)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return write(path, b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def pnm(path, values, white=65535):
    header = f"P{values.ndim + 3} {values.shape[1]} {values.shape[0]} {white}\n"
    return write(path, header.encode() + values.astype(">u2").tobytes())


def tiff(path, values, **options):
    tifffile.imwrite(path, values, **options)
    return path


def lzw_tiff(path, values, **options):
    """Each byte as a code of its own after a reset, which is valid LZW and needs no encoder."""
    bits = "".join(f"{256:09b}{byte:09b}" for byte in values.tobytes()) + f"{257:09b}"
    strip = np.packbits(np.array(list(bits), np.uint8)).tobytes()
    shape = {"shape": values.shape, "dtype": values.dtype, "rowsperstrip": len(values)}
    tiff(path, iter([strip]), compression="zlib", **shape, **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["Compression"].overwrite(5)
    return path


def assert_shows(path, expected, **decoding):
    found = np.asarray(open_image(path, decoding=Decoding(**decoding)))
    np.testing.assert_allclose(found, np.broadcast_to(np.atleast_3d(expected), found.shape) * 1.0, atol=0.51)


def over_white(colours, alpha):
    return colours * (alpha[..., None] / 255) + (255 - alpha[..., None])


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("writer", [png, pnm, tiff, lzw_tiff])
def test_sixteen_bits_use_the_range_that_they_hold(tmp_path, writer, picture, bits):
    path = writer(tmp_path / "scan", deep(picture, bits))
    assert_shows(path, picture)
    with Image.open(path) as opened:
        np.testing.assert_array_equal(as_rgb(opened), open_image(path))


@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_stated_range_is_believed(tmp_path, picture):
    assert_shows(pnm(tmp_path / "dark", deep(picture // 8, 12), white=4095), picture // 8)


@pytest.mark.parametrize("shift", [2, 4, 6, 8])
def test_shifted_bytes_come_back_exactly(tmp_path, shift):
    assert_shows(png(tmp_path / "scan", GREY.astype(np.uint16) << shift), GREY)


def test_a_dark_scan_stays_dark_among_its_kind(tmp_path):
    names = [png(tmp_path / f"{dimmed}.png", deep(GREY // dimmed, 12)).name for dimmed in (1, 2, 5, 8)]
    assert learnt_from(Manifest.of(tmp_path, names), Decoding()) == Decoding(bits=12)
    assert_shows(tmp_path / "8.png", GREY // 8, bits=12)
    assert_shows(png(tmp_path / "deeper.png", deep(GREY, 16)), GREY, bits=12)
    assert_shows(tmp_path / "1.png", GREY, bits=16)


def test_floats_pass_over_gaps_and_highlights(tmp_path):
    values, expected = COLOUR / 255, COLOUR.copy()
    values[0, :3], expected[0, :3] = [[np.nan], [-9999], [1.3]], [[0], [0], [255]]
    assert_shows(
        tiff(tmp_path / "a", values, photometric="rgb", extratags=[(42113, "s", 0, "-9999")]), expected
    )
    assert_shows(tiff(tmp_path / "b", np.full((4, 4), np.nan, np.float32)), 0)


def test_a_deep_tiff_is_turned_and_inverted_as_it_says(tmp_path):
    path = tiff(tmp_path / "a", deep(GREY, 12), photometric="miniswhite", extratags=[(274, "H", 1, 6)])
    assert_shows(path, np.rot90(255 - GREY, -1))


@pytest.mark.parametrize("bits", [None, 12])
@pytest.mark.parametrize("writer", [png, tiff, lzw_tiff])
def test_a_fourth_band_that_is_opaque_nowhere_is_no_transparency(tmp_path, writer, bits):
    values = np.dstack([COLOUR, INFRARED])
    path = writer(tmp_path / "tile", deep(values, bits) if bits else values)
    assert_shows(path, COLOUR)
    assert_shows(path, values[..., [3, 0, 1]], bands=(4, 1, 2))


@pytest.mark.parametrize("mark", ["unspecified", "unassalpha", "assocalpha"])
def test_a_tiffs_fourth_band_may_saturate_and_have_a_margin(tmp_path, mark):
    values = BANDS[..., :4].copy()
    values[:5], values[6, :9, 3] = 0, 255
    assert_shows(tiff(tmp_path / "tile", values, extrasamples=[mark]), values[..., :3])


@pytest.mark.parametrize("writer", [png, tiff])
@pytest.mark.parametrize(("outside", "inside"), [(0, 255), (0, 100), (128, 128), (90, 255)])
def test_real_transparency_is_laid_over_white(tmp_path, writer, outside, inside):
    alpha = np.full_like(GREY, outside)
    alpha[4:16, 4:20] = inside
    for picture in (COLOUR, GREY[..., None]):
        values = np.dstack([picture, alpha])
        marks = {"extrasamples": ["unassalpha"]} if writer is tiff else {}
        for stored in (values, deep(values, 16)):
            assert_shows(writer(tmp_path / "logo", stored, **marks), over_white(picture, alpha))


def test_a_tiffs_mark_says_how_a_cut_out_is_shown(tmp_path):
    alpha = np.where(GREY > 99, 255, 51).astype(np.uint8)
    values = np.dstack([np.round(COLOUR * (alpha[..., None] / 255)).astype(np.uint8), alpha])
    assert_shows(tiff(tmp_path / "a", values, extrasamples=["assocalpha"]), over_white(COLOUR, alpha))
    assert_shows(tiff(tmp_path / "b", values, extrasamples=["unspecified"]), values[..., :3])


def test_a_shadow_is_drawn_and_an_unused_band_hides_nothing(tmp_path):
    assert_shows(png(tmp_path / "a", np.dstack([0 * COLOUR, INFRARED])), 255 - INFRARED)
    assert_shows(png(tmp_path / "b", np.dstack([COLOUR, 0 * GREY])), COLOUR)


PLANES = np.moveaxis(BANDS, 2, 0)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (BANDS, {"planarconfig": "contig", "compression": "zlib", "tile": (16, 16)}),
        (PLANES, {"planarconfig": "separate", "byteorder": ">", "bigtiff": True}),
        (BANDS, {}),
        (PLANES, {}),
        (PLANES, {"metadata": None}),
        (np.stack([PLANES, 0 * PLANES]), {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        (np.stack([PLANES, 0 * PLANES], 1), {"ome": True, "metadata": {"axes": "CZYX"}}),
    ],
    ids=["interleaved", "planar", "rows as pages", "pages", "bare pages", "ImageJ", "OME"],
)
def test_bands_are_picked_in_any_layout(tmp_path, values, options):
    path = tiff(tmp_path / "tile", deep(values, 12), **options)
    assert_shows(path, BANDS[..., [12, 2, 1]], bands=(13, 3, 2))
    assert_shows(path, BANDS[..., 7], bands=(8,))
    with pytest.raises(BrokenImageError, match=r"has 13 bands, and data\.bands asks for band 14"):
        open_image(path, decoding=Decoding((14,)))


def test_many_bands_need_a_choice_and_a_stack_gives_its_first_page(tmp_path):
    with pytest.raises(BrokenImageError, match=r"13 bands.*data\.bands=\[4,3,2\]"):
        open_image(tiff(tmp_path / "a", BANDS, planarconfig="contig"))
    assert_shows(tiff(tmp_path / "b", PLANES), GREY)


@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd", "packbits"])
@pytest.mark.parametrize("kind", ["int16", "int32", "float32"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_big_endian_tiff_shows_its_values(tmp_path, compression, kind, version):
    values, options = GREY.astype(kind) * 3 - 500, {"byteorder": ">", "compression": compression}
    for predictor in {False, compression != "packbits"}:
        assert_shows(tiff(tmp_path / "a", values, predictor=predictor, **options), GREY, version=version)


@pytest.mark.parametrize("compression", ["zstd", "lerc", "jpeg2000", "png", "jpegxl"])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_every_compression_is_read_as_installed(tmp_path, compression, picture):
    for values in (picture, deep(picture, 12)):
        assert_shows(tiff(tmp_path / "a", values, compression=compression), picture)


def test_a_compression_that_is_not_read_is_named(tmp_path):
    path = tiff(tmp_path / "a", GREY, colormap=np.zeros((3, 256), np.uint16), compression="lerc")
    with pytest.raises(BrokenImageError, match="compression LERC; save it with LZW"):
        open_image(path)


def test_the_pixel_limit_is_read_from_a_tiffs_header(tmp_path):
    with tifffile.TiffFile(tiff(tmp_path / "a", BANDS, planarconfig="contig"), mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(10_000)
    with pytest.raises(BrokenImageError, match="limit of 300,000,000 pixels"):
        open_image(tmp_path / "a")


def test_the_first_releases_rules_stay_as_they_were(tmp_path):
    scan, tile = deep(GREY, 12), np.dstack([COLOUR, INFRARED])
    assert_shows(png(tmp_path / "a", scan), scan / 257, version=1)
    assert_shows(png(tmp_path / "b", deep(COLOUR, 12)), deep(COLOUR, 12) >> 8, version=1)
    assert_shows(tiff(tmp_path / "c", tile), over_white(COLOUR, INFRARED), version=1)


def test_a_file_that_passed_under_one_decoding_is_checked_under_another(tmp_path):
    manifest = Manifest.of(tmp_path, [tiff(tmp_path / "a", COLOUR / 255, photometric="rgb").name])
    assert not image_problems(manifest)
    assert "asks for band" in image_problems(manifest, Decoding((4,)))[0]
    assert image_problems(manifest, FIRST_DECODING)
