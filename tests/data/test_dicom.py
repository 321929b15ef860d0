import io
from functools import partial

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space, pack_bits

from labelwise.data.images import FIRST_DECODING, BrokenImageError, open_image

RAMP = np.arange(256).reshape(16, 16)
TWELVE = np.round(RAMP / 255 * 4095).astype(np.uint16)
COLOUR = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
CT = {"RescaleSlope": 2, "RescaleIntercept": -1000}


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def scan(values, photometric="MONOCHROME2", bits=None, **elements):
    dataset = item(SOPClassUID=uid.SecondaryCaptureImageStorage)
    dataset.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    dataset.update(elements)
    return dataset


@pytest.fixture
def shown(tmp_path):
    def shown(dataset, whole=True, **options):
        dataset.save_as(tmp_path / "IM0001", enforce_file_format=whole)
        return np.asarray(open_image(tmp_path / "IM0001", **options)).astype(int)

    return shown


@pytest.mark.parametrize(("photometric", "expected"), [("MONOCHROME2", RAMP), ("MONOCHROME1", 255 - RAMP)])
@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}, {"WindowWidth": 0}])
def test_bone_is_white(shown, photometric, expected, window):
    np.testing.assert_array_equal(shown(scan(TWELVE, photometric, 12, **window))[..., 0], expected)


def test_the_first_window_applies_after_the_rescale(shown):
    stored, window = (RAMP * 4).astype(np.int16), {"WindowCenter": [40, 500], "WindowWidth": [400, 2000]}
    expected = ((stored * 2 - 1000 - 39.5) / 399 + 0.5).clip(0, 1) * 255
    group = item(PixelValueTransformationSequence=[item(**CT)], FrameVOILUTSequence=[item(**window)])
    enhanced = scan(np.stack([stored, 0 * stored]), SharedFunctionalGroupsSequence=[group])
    for dataset in (scan(stored, **CT, **window), enhanced):
        np.testing.assert_allclose(shown(dataset)[..., 0], expected, atol=0.51)


def test_with_no_window_a_ct_uses_its_own_range_without_the_padding(shown):
    stored = RAMP.astype(np.int16)
    stored[0, 0], stored[0, 1] = -2000, 0
    dataset = scan(stored, **CT)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    np.testing.assert_array_equal(shown(dataset)[..., 0], stored.clip(0))


@pytest.mark.parametrize("bits", [8, 12])
def test_a_lookup_table_is_applied(shown, bits):
    table = item()
    table.add_new("LUTDescriptor", "US", [4096, 0, bits])
    table.add_new("LUTData", "US", np.linspace(2**bits - 1, 0, 4096).round().astype(int).tolist())
    np.testing.assert_array_equal(shown(scan(TWELVE, bits=12, VOILUTSequence=[table]))[..., 0], 255 - RAMP)


def test_one_bit_is_black_and_white(shown):
    mask = RAMP % 3 == 0
    dataset = scan(mask.astype(np.uint8), BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=pack_bits(mask))
    np.testing.assert_array_equal(shown(dataset)[..., 0], 255 * mask)


def test_colour(shown):
    np.testing.assert_array_equal(shown(scan(np.stack([COLOUR, 0 * COLOUR]), "RGB")), COLOUR)
    ybr = convert_color_space(COLOUR, "RGB", "YBR_FULL")
    np.testing.assert_allclose(shown(scan(ybr, "YBR_FULL")), COLOUR, atol=2)
    palette = scan(RAMP.astype(np.uint8), "PALETTE COLOR")
    for band, name in enumerate(("Red", "Green", "Blue")):
        entries = COLOUR[..., band].astype("<u2") * 257
        palette.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        palette.add_new(f"{name}PaletteColorLookupTableData", "OW", entries.tobytes())
    np.testing.assert_array_equal(shown(palette), COLOUR)


def compressed(values, syntax, kind):
    dataset, stream = scan(values), io.BytesIO()
    Image.fromarray(values).save(stream, kind, quality=100, no_jp2=True)
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([stream.getvalue()])
    return dataset


def test_compressed_and_headless_files(shown):
    rle, headless = scan(TWELVE), scan(TWELVE)
    rle.compress(uid.RLELossless)
    jpeg = compressed(RAMP.astype(np.uint8), uid.JPEGBaseline8Bit, "JPEG")
    for dataset in (rle, jpeg, compressed(TWELVE, uid.JPEG2000Lossless, "JPEG2000")):
        np.testing.assert_allclose(shown(dataset)[..., 0], RAMP, atol=1)
    headless.file_meta = FileMetaDataset()
    headless.set_original_encoding(True, True)
    np.testing.assert_array_equal(shown(headless, whole=False)[..., 0], RAMP)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12)),
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12)),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.HTJ2KLossless, imagecodecs.htj2k_encode),
    ],
    ids=["12-bit", "lossless", "LS", "high throughput"],
)
def test_every_kind_of_jpeg_is_read_as_installed(shown, syntax, encode):
    dataset = scan(TWELVE, bits=12)
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([encode(TWELVE)])
    np.testing.assert_allclose(shown(dataset)[..., 0], RAMP, atol=1)


@pytest.mark.parametrize(
    "twins",
    [("MR_small_jpeg_ls_lossless", "MR_small"), ("SC_rgb_jpeg_gdcm", "SC_rgb_rle")],
    ids=["LS", "colour"],
)
def test_another_writers_lossless_jpeg_shows_its_original(twins):
    paths = (get_testdata_file(f"{name}.dcm", download=False) for name in twins)
    np.testing.assert_array_equal(*map(open_image, paths))


def test_refusals(shown):
    with pytest.raises(BrokenImageError, match="limit of 300,000,000 pixels"):
        shown(scan(TWELVE, Rows=20_000, Columns=20_000))
    with pytest.raises(BrokenImageError, match="it is damaged"):
        shown(scan(TWELVE, Rows=17))
    with pytest.raises(BrokenImageError, match="train it again"):
        shown(scan(TWELVE), decoding=FIRST_DECODING)
