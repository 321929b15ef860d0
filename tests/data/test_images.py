import io
import itertools
import os
import pickle
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from layouts import jpeg, write, write_images
from PIL import Image, ImageCms, ImageOps

from labelwise.data.folder import read_folder
from labelwise.data.images import MISSING, BrokenImageError, as_rgb, image_problems, list_images, open_image
from labelwise.data.manifest import Manifest

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8))
RAMP = np.arange(256).reshape(16, 16)


def saved(image, path, **options):
    image.save(path, **options)
    return path


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("deep.png", (RAMP * 257).astype("<u2")),
        ("deep.tif", (RAMP * 257).astype("<u2")),
        ("big_endian.tif", (RAMP * 257).astype(">u2")),
        ("deep.pgm", (RAMP * 257).astype(np.int32)),
        ("shallow.tif", RAMP.astype(np.int32)),
        ("signed.tif", (RAMP * 8 - 1000).astype(np.int32)),
        ("unit.tif", (RAMP / 255).astype(np.float32)),
        ("float.tif", RAMP.astype(np.float32)),
    ],
)
def test_deep_grey_is_scaled_and_not_clipped(tmp_path, name, values):
    decoded = np.asarray(open_image(saved(Image.fromarray(values), tmp_path / name)))
    np.testing.assert_array_equal(decoded, np.dstack([RAMP] * 3))


def test_a_dim_16_bit_image_stays_dim():
    assert as_rgb(Image.fromarray(np.full((2, 2), 257 * 10, np.uint16))).getpixel((0, 0)) == (10, 10, 10)


def test_floats_that_are_not_finite_do_not_spoil_the_rest():
    image = Image.fromarray(np.array([[np.nan, 0.2, np.inf, -np.inf]], np.float32))
    assert np.asarray(as_rgb(image))[0, :, 0].tolist() == [0, 51, 255, 0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("value", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, suffix, value):
    path = saved(NOISE, tmp_path / f"photo.{suffix}", exif=orientation(value))
    with Image.open(path) as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored))
    assert expected.shape == ((80, 60, 3) if value > 4 else (60, 80, 3))
    np.testing.assert_array_equal(open_image(path), expected)
    np.testing.assert_array_equal(as_rgb(open_image(path)), expected)
    with Image.open(path) as stored:
        as_rgb(stored)
        np.testing.assert_array_equal(as_rgb(stored), expected)


@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_garbled_exif_does_not_hide_the_picture(tmp_path):
    assert open_image(saved(NOISE, tmp_path / "photo.jpg", exif=b"Exif\0\0garbage!" * 3)).size == NOISE.size


def test_a_malformed_tag_does_not_keep_a_photo_from_turning(tmp_path):
    tags = struct.pack(">HHHIHxxHHI4sI", 2, 0x0112, 3, 1, 6, 0x011A, 2, 4, b"abc", 0)  # A resolution in words
    path = saved(NOISE, tmp_path / "photo.png", exif=b"Exif\0\0MM\0*\0\0\0\x08" + tags)
    np.testing.assert_array_equal(open_image(path), np.rot90(NOISE, -1))


@pytest.mark.parametrize(
    "profile",
    [None, b"not a profile", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()],
    ids=["none", "garbled", "for RGB"],
)
def test_cmyk_keeps_its_colours(tmp_path, profile):
    path = saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), tmp_path / "red.jpg", icc_profile=profile)
    np.testing.assert_allclose(open_image(path).getpixel((4, 4)), (255, 0, 0), atol=3)


def test_cmyk_goes_through_its_profile(tmp_path):
    # The least ICC profile: any mixture of inks prints as grey of lightness 50, or black with black ink.
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    corners = bytes([128, 128, 128, 0, 128, 128]) * 8
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x2100000, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    path = saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), tmp_path / "ink.jpg", icc_profile=profile)
    np.testing.assert_allclose(open_image(path).getpixel((4, 4)), (119, 119, 119), atol=2)


def test_palette_and_alpha_are_shown_over_white(tmp_path):
    palette = Image.new("P", (2, 1))
    palette.putpalette([0, 0, 0, 10, 200, 30])
    palette.putpixel((1, 0), 1)
    cases = {
        saved(palette, tmp_path / "opaque.png"): [[0, 0, 0], [10, 200, 30]],
        saved(palette, tmp_path / "clear.png", transparency=0): [[255, 255, 255], [10, 200, 30]],
        saved(palette, tmp_path / "clear.gif", transparency=0): [[255, 255, 255], [10, 200, 30]],
        saved(Image.new("RGBA", (1, 1), (255, 0, 0, 51)), tmp_path / "faint.png"): [[255, 204, 204]],
        saved(Image.new("LA", (1, 1), (0, 0)), tmp_path / "grey.png"): [[255, 255, 255]],
        saved(Image.new("1", (1, 1), 1), tmp_path / "bit.png"): [[255, 255, 255]],
    }
    for path, pixels in cases.items():
        assert np.asarray(open_image(path))[0].tolist() == pixels, path.name


def test_a_reduced_jpeg_is_never_smaller_than_asked(tmp_path):
    path = saved(NOISE.resize((1000, 600)), tmp_path / "photo.jpg", exif=orientation(6))
    assert [open_image(path, size).size for size in (150, 151, 900)] == [(150, 250), (300, 500), (600, 1000)]


def test_content_decides_the_format_and_not_the_suffix(tmp_path):
    np.testing.assert_array_equal(open_image(saved(NOISE, tmp_path / "really_png.jpg", format="PNG")), NOISE)


@pytest.mark.parametrize("at_least", [None, 1])
@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.png", {}), ("a.webp", {})]
)
def test_a_truncated_file_is_broken(tmp_path, name, options, at_least):
    path = saved(NOISE, tmp_path / name, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(BrokenImageError, match=f"{name}: it is damaged"):
        open_image(path, at_least)


def png_claiming(side):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + file.getvalue()[24:29]
    return file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("scan.dcm", b"no preamble", "it is not an image"),
        ("IM0001", bytes(128) + b"DICM", "DICOM file with no picture"),
        ("brain.nii.gz", b"\x1f\x8b", "NIfTI files are not read"),
        ("phone.jpg", b"\0\0\0\x18ftypheic" + bytes(20), "it is damaged"),
        (
            "drawing.png",
            b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n",
            "PostScript files are not read",
        ),
        ("error.jpg", b"<html>404</html>", "it is not an image"),
        ("empty.jpg", b"", "it is empty"),
        ("large.png", png_claiming(17_400), "limit of 300,000,000 pixels"),
        ("huge.png", png_claiming(100_000), "limit of 300,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, content, reason):
    with pytest.raises(BrokenImageError, match=f"{name}: .*{reason}"):
        open_image(write(tmp_path / name, content))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [Image.MAX_IMAGE_PIXELS, 10, None])
def test_a_200_megapixel_photo_opens_and_the_hosts_limit_is_kept(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    small = saved(Image.new("L", (8, 8)), tmp_path / "small.jpg").read_bytes()
    size = small.index(b"\xff\xc0") + 5  # The decoder fills in the blocks that the larger frame lacks
    photo = write(tmp_path / "a.jpg", small[:size] + struct.pack(">HH", 12240, 16320) + small[size + 4 :])
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: open_image(photo, 224).size, range(8))) == {(2040, 1530)}
    assert open_image(saved(NOISE, tmp_path / "a.tif")).size == NOISE.size  # TIFF checks again on loading
    with pytest.raises(BrokenImageError, match=r"gone\.jpg"):
        open_image(tmp_path / "gone.jpg")
    assert limit == Image.MAX_IMAGE_PIXELS


def test_importing_and_reading_a_long_cell_change_no_global_setting(tmp_path):
    table = write(tmp_path / "a.csv", b'image,labels,notes\na.jpg,cat,"' + b"x" * 200_000 + b'"\n')
    code = """if True:
        import csv, sys, warnings, numpy
        from PIL import Image
        settings = lambda: (Image.MAX_IMAGE_PIXELS, csv.field_size_limit(), list(warnings.filters))
        before = settings()
        from labelwise.data.table.label_table import read_label_table
        assert read_label_table(sys.argv[1]).manifest.labels == ("cat",)
        assert settings() == before
    """
    subprocess.run([sys.executable, "-c", code, table], check=True)


def test_a_camera_raw_file_is_not_mistaken_for_its_thumbnail(tmp_path):
    with pytest.raises(BrokenImageError, match="camera raw files are not read"):
        open_image(saved(NOISE, tmp_path / "photo.NEF", format="TIFF"))


def test_the_error_survives_a_worker_process():
    error = BrokenImageError("a.jpg", "it is empty")
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.reason) == (str(error), "it is empty")


def test_listing_is_sorted_follows_links_and_skips_litter(tmp_path):
    root = tmp_path / "photos"
    litter = ["._a.jpg", ".ipynb_checkpoints/a.jpg", "__MACOSX/a.jpg", "notes.txt"]
    write_images(root, ["z.JPG", "b/2.png", "b/1.png", "a.jpeg", "scan.dcm", "c.jpg/inner.jpg", *litter])
    write_images(tmp_path / "elsewhere", ["linked.jpg"])
    (root / "link").symlink_to(tmp_path / "elsewhere")
    (root / "b" / "loop").symlink_to(root)
    names = [path.relative_to(root).as_posix() for path in list_images(root)]
    assert names == [
        "a.jpeg",
        "b/1.png",
        "b/2.png",
        "c.jpg/inner.jpg",
        "link/linked.jpg",
        "scan.dcm",
        "z.JPG",
    ]


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that really get decoded."""
    names = []

    def counting(path, *arguments):
        names.append(os.path.basename(path))  # noqa: PTH119
        return open_image(path, *arguments)

    monkeypatch.setattr("labelwise.data.images.opening.open_image", counting)
    return names


def test_problems_are_found_by_decoding_and_good_files_are_remembered(tmp_path, decoded):
    write_images(tmp_path, ["a.jpg", "b.jpg", "folder.jpg/x.jpg"])
    write(tmp_path / "cut.jpg", jpeg("cut")[:-60])
    with Image.open(tmp_path / "cut.jpg") as cut:
        cut.verify()
    manifest = Manifest.of(tmp_path, ["a.jpg", "cut.jpg", "gone.jpg", str(tmp_path / "b.jpg"), "folder.jpg"])

    problems = image_problems(manifest)
    assert list(problems) == [1, 2, 4]
    assert "truncated" in problems[1]
    assert problems[2] == MISSING
    decoded.clear()
    assert image_problems(manifest) == problems
    assert image_problems(manifest.take(np.array([3, 0]))) == {}
    assert decoded == ["cut.jpg"]


def test_a_changed_file_is_checked_again_though_its_size_and_time_are_restored(tmp_path):
    path = write(tmp_path / "a.jpg", jpeg("a"))
    manifest, before = Manifest.of(tmp_path, ["a.jpg"]), path.stat()
    assert image_problems(manifest) == {}
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # File times are coarse
        path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(image_problems(manifest)) == [0]


def test_folders_that_link_to_each_other_list_each_picture_once(tmp_path):
    root, names = tmp_path / "photos", [f"{number:02}" for number in range(12)]
    for parent in (root, tmp_path / "outside"):
        write_images(parent, [f"{name}/{parent.name}.jpg" for name in names])
        for one, other in itertools.product(names, names):
            (parent / one / f"to{other}").symlink_to(parent / other)
    for name, target in {"self": "self", "here": ".", "up": "..", "00/out": "../../outside/00"}.items():
        (root / name).symlink_to(target)
    found = list(list_images(root))
    assert len(found) == len({path.resolve() for path in found}) == 24
    splits = read_folder(root)
    assert splits.train.labels == tuple(names)
    assert {*splits.train.images, *splits.val.images} >= {f"{name}/photos.jpg" for name in names}
    assert len(splits.train) + len(splits.val) == 24
