"""Picture files and raw arrays to 8-bit pixels."""

import io
from contextlib import suppress

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageOps

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture

MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_JPEG_PIXELS_BEGIN = b"\xff\xda"

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each frame's
# pixels come as fresh pages from the system, which costs about as much as decoding them.
np.empty(24 << 20, np.uint8)


def decode(data: bytes) -> Array:
    """A file's pixels, upright, at their own depth: (h, w) gray, (h, w, 3) BGR or BGRA."""
    if not data:
        raise BadInput("the picture is empty")
    head = data[:2048]
    if _JPEG_PIXELS_BEGIN in head and b"Exif" not in head:
        with suppress(ValueError):  # also for the harmless flaws that webcams leave in a JPEG
            return _decode_camera_frame(data)
    try:
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        # Pillow reads the header alone, so the size is checked first. OpenCV decodes faster.
        header = Image.open(io.BytesIO(data), formats=_FORMATS)
        _check_size(*header.size)
        if header.format == "TIFF" and _is_stack(header):
            raise BadInput("the TIFF is a stack of pictures; save each by itself")
        if header.has_transparency_data:  # OpenCV would apply EXIF or keep alpha, not both
            if not (header.format == "PNG" and data[24] == 16):  # bits, of which Pillow keeps 8
                upright = ImageOps.exif_transpose(header).convert("RGBA")
                return cv2.cvtColor(np.asarray(upright), cv2.COLOR_RGBA2BGRA)
            flags = cv2.IMREAD_UNCHANGED
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except BadInput:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise BadInput(f"the picture has more than {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        known = f"{', '.join(_FORMATS)}; at most 32 bits a sample"
        raise BadInput(f"not a picture in a known format ({known})") from error
    except (OSError, ValueError, SyntaxError, cv2.error) as error:
        raise BadInput("the picture is corrupt or cut short") from error
    if pixels is None:
        raise BadInput("the picture is corrupt or cut short")
    return pixels


def load(picture: Picture) -> Array:
    """Contiguous uint8 pixels, (h, w, 1) or (h, w, 3). Transparency, if any, is the picture."""
    pixels = decode(picture) if isinstance(picture, bytes) else np.asarray(picture)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "buif":
        raise BadInput(f"pixels must be gray, BGR or BGRA, not {pixels.dtype} {pixels.shape}")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.shape[2] == 4:
        pixels = _alpha_or_colors(pixels)
    if pixels.dtype != np.uint8 or _is_label_mask(pixels):
        pixels = _stretch(pixels)
    return pixels if pixels.flags.carray else pixels.copy()


def _decode_camera_frame(jpeg: bytes) -> Array:
    """A third faster than OpenCV, for 0.004 px of outline. It knows no EXIF rotation."""
    height, width, colors, _ = simplejpeg.decode_jpeg_header(jpeg)
    _check_size(width, height)
    gray = colors == "Gray"
    pixels = simplejpeg.decode_jpeg(
        jpeg, "GRAY" if gray else "BGR", fastdct=True, fastupsample=True
    )
    return pixels[..., 0] if gray else pixels


def _alpha_or_colors(pixels: Array) -> Array:
    alpha = pixels[..., 3:]
    opaque = alpha >= alpha.max() / 2
    if opaque.all():
        return pixels[..., :3]
    x, y, width, height = cv2.boundingRect(opaque.view(np.uint8))
    if np.count_nonzero(opaque) > 0.97 * width * height:  # a cut-out plate, or a screenshot
        top, left = y + height // 20, x + width // 20
        within = np.s_[top : top + height * 9 // 10, left : left + width * 9 // 10]
        shades = pixels[within][opaque[within][..., 0], :3]
        if shades.size and np.ptp(shades, axis=0).max() > alpha.max() / 4:
            raise BadInput(
                "the picture is a rectangle in a transparent margin, and the part could be either"
                " it or what it shows; save it without transparency, or as a plain silhouette"
            )
    return alpha


def _is_stack(tiff: Image.Image) -> bool:
    """Whether a second page is as large as the first, and so no thumbnail."""
    size, second = tiff.size, False
    with suppress(EOFError):
        tiff.seek(1)
        second = tiff.size == size
    tiff.seek(0)
    return second


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise BadInput("the picture is empty")
    if width * height > MAX_PIXELS:
        raise BadInput(f"the picture is {width}x{height}, more than {MAX_PIXELS:,} pixels")


def _is_label_mask(pixels: Array) -> bool:
    """Whether the values are 0 and 1 alone. One pixel, or a few, rule out nearly every picture."""
    return pixels.item(0) <= 1 and pixels[::32, ::32].max() <= 1 and pixels.max() == 1


def _stretch(pixels: Array) -> Array:
    values = pixels.astype(np.float32)
    if not np.isfinite(values).all():
        raise BadInput("the pixels hold NaN or infinity")
    if pixels.dtype == np.uint16 and 2**15 <= values.min() <= values.max() < 2**15 + 2**12:
        values -= 2**15  # as ImageJ stores signed values
    values -= min(values.min(), 0)
    brightest = cv2.medianBlur(values, 3).max() or values.max() or 1  # but for hot pixels
    return np.rint(values * (255 / brightest)).clip(max=255).astype(np.uint8)
