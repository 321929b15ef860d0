"""The JPEG kinds of DICOM that Pillow lacks, by imagecodecs. This module is a decoding plugin for pydicom."""

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner, get_decoder

_CODECS = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), "jpeg"),
    **dict.fromkeys((uid.JPEGLSLossless, uid.JPEGLSNearLossless), "jpegls"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k"),
}


def decoder_for(syntax: uid.UID, bits: int) -> Decoder:
    """A decoder of our own for those kinds, so that pydicom's stay as other code finds them."""
    if syntax not in _CODECS or (syntax == uid.JPEGExtended12Bit and bits <= 8):
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def is_available(syntax: uid.UID) -> bool:
    return syntax in _CODECS


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    codec = _CODECS[runner.transfer_syntax]
    # Told that a JPEG's colours are as wanted, libjpeg leaves them for pydicom to convert.
    is_colour_jpeg = codec == "jpeg" and runner.samples_per_pixel == 3
    options = {"colorspace": "RGB", "outcolorspace": "RGB"} if is_colour_jpeg else {}
    values = getattr(imagecodecs, f"{codec}_decode")(frame, **options)
    is_planar = values.shape == (runner.samples_per_pixel, runner.rows, runner.columns)
    runner.set_option("planar_configuration", int(is_planar))
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return bytes(values.tobytes())
