"""Results drawn over their frames, saved as pictures or as a video."""

import colorsys
import itertools
import time
import unicodedata
import zlib
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shapestream.client.sources import Capture, Source, stem_of
from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Picture
from shapestream.common.results import Detection, Result
from shapestream.common.shapes import Shape
from shapestream.common.templates import Census, Specimen
from shapestream.engine.readers import pictures

Color = tuple[int, int, int]
Box = tuple[int, int, int, int]

UNKNOWN: Color = (160, 160, 160)
_INK: Color = (24, 24, 24)
_TINT = 0.22
_SHIFT = 4  # OpenCV draws between pixels in fixed point
_LONGEST_NAME = 48
_SHEET, _SHEET_MARGIN = 1600, 60
# Pillow looks for these among the system's fonts: Linux's, then macOS's, then Windows's.
_FONTS = (
    *("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc"),
    "Arial Unicode.ttf",
    *("segoeui.ttf", "msyh.ttc", "malgun.ttf"),
)


def draw(pixels: Picture, result: Result | Census) -> Array:
    """A BGR copy of a frame, with each object's outline and what is known of it."""
    if isinstance(result, Census):
        return _number(_canvas(pixels), result.objects)
    return _annotate(_canvas(pixels), result.objects, [_caption(o) for o in result.objects])


class Overlay:
    """Saves a source's frames with their results: a picture for each picture, or one video.

    No existing file is replaced: a name that is taken gets -2, -3 and so on.
    """

    def __init__(self, folder: str | Path, source: Source) -> None:
        self._folder = make_folder(folder)
        self._source = source
        self._video: _Video | None = None
        self.paths: list[Path] = []
        """The files written so far."""

    def write(self, capture: Capture, result: Result | Census) -> None:
        """Save one frame. Provisional results, and frames that cannot be read, are passed over."""
        if capture.error or (isinstance(result, Result) and not result.final):
            return
        try:
            drawn = draw(capture.picture, result)
        except BadInput:
            if result.error:  # already reported
                return
            raise
        if not self._source.moving:
            self.paths.append(_save_picture(self._folder, capture.name, drawn))
            return
        if self._video is None:
            self.paths.append(claim(self._folder, stem_of(self._source), ".mp4"))
            self._video = _Video(self.paths[-1], drawn, self._source)
        self._video.add(drawn, capture.index)

    def close(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def save_shapes(
    folder: str | Path, name: str, shapes: Sequence[Shape], picture: Picture | None = None
) -> Path:
    """Show the outlines taken from the file `name`: over its picture, or else on a blank sheet."""
    rings = [[shape.outline, *shape.holes] for shape in shapes]
    if picture is None:
        canvas, rings = _lay_out(rings, [shape.y_up for shape in shapes])
    else:
        canvas = _canvas(picture)
    objects = [
        Detection(shape.id, 1.0, (), tuple(outline.mean(axis=0)), outline, tuple(holes))
        for shape, (outline, *holes) in zip(shapes, rings, strict=True)
    ]
    drawn = _annotate(canvas, objects, [legible(shape.id) for shape in shapes])
    return _save_picture(make_folder(folder), name, drawn)


class _Video:
    """An H.264 file of the first frame's size. Frames of another size are fitted into it."""

    def __init__(self, path: Path, first: Array, source: Source) -> None:
        import av

        # In fragments, so that the file still plays if the program is killed.
        options = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}
        self._file = av.open(str(path.absolute()), "w", container_options=options)
        rate = Fraction(source.fps or 30).limit_denominator(1001)
        self._stream = self._file.add_stream(
            "libx264", rate, {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "g": "60"}
        )
        self._codec = self._stream.codec_context
        self._codec.height, self._codec.width = (side + side % 2 for side in first.shape[:2])
        # A live source skips frames, so its video follows the clock.
        self._start = time.monotonic() if source.live else None
        self._tick = Fraction(1, 1000) if source.live else 1 / rate
        self._codec.time_base = self._tick
        self._last = -1

    def add(self, pixels: Array, index: int) -> None:
        import av

        width, height = self._codec.width, self._codec.height
        if not (0 <= height - pixels.shape[0] <= 1 and 0 <= width - pixels.shape[1] <= 1):
            zoom = min(height / pixels.shape[0], width / pixels.shape[1])
            size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        below, right = height - pixels.shape[0], width - pixels.shape[1]
        pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT)
        planes: Array = cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        if self._start is not None:
            index = round((time.monotonic() - self._start) / self._tick)
        frame.pts = self._last = max(index, self._last + 1)
        frame.time_base = self._tick
        self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._file:
            self._file.mux(self._stream.encode(None))


def _canvas(picture: Picture) -> Array:
    pixels = pictures.load(picture)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.shape[2] == 1 else pixels.copy()


def _lay_out(parts: list[list[Array]], y_up: list[bool]) -> tuple[Array, list[list[Array]]]:
    """A blank sheet, and the parts' rings in its pixels."""
    parts = [
        [ring * (1, -1 if up else 1) for ring in rings]
        for rings, up in zip(parts, y_up, strict=True)
    ]
    points = np.concatenate([rings[0] for rings in parts] or [np.zeros((1, 2))])
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    zoom = (_SHEET - 2 * _SHEET_MARGIN) / (extent.max() or 1)
    width, height = np.ceil(extent * zoom).astype(int) + 2 * _SHEET_MARGIN
    sheet = np.full((height, max(width, _SHEET // 3), 3), 255, np.uint8)
    return sheet, [[(ring - low) * zoom + _SHEET_MARGIN for ring in rings] for rings in parts]


def _annotate(canvas: Array, objects: Sequence[Detection], captions: Sequence[str]) -> Array:
    unit = max(1.0, max(canvas.shape[:2]) / 1100)
    for found in objects:
        if found.outline is not None and len(found.outline):
            _draw_rings(canvas, [found.outline, *found.holes], _color(found.id), unit)
    size = round(unit * (15 if len(objects) <= 20 else 10))
    taken: list[Box] = []
    for found, caption in zip(objects, captions, strict=True):
        _draw_label(canvas, found, caption, size, taken)
    return canvas


def _number(canvas: Array, objects: Sequence[Specimen]) -> Array:
    """Each object has its own color, or its template's if there are several. Cut ones are gray."""
    rivals = len({found.template for found in objects}) > 1
    for label, found in enumerate(objects, 1):
        color = UNKNOWN if found.on_border else _color(found.template if rivals else str(label))
        _draw_rings(canvas, [found.outline], color, max(0.6, found.width / 80))
    for label, found in enumerate(objects, 1):
        text, size = str(label), max(0.3, found.width / 160)
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        x, y = found.center
        for color, shift in ((_INK, 1), ((255, 255, 255), 0)):  # a shadow keeps it legible
            corner = round(x - width / 2) + shift, round(y + height / 2) + shift
            cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, color, 1, cv2.LINE_AA)
    return canvas


def _draw_rings(canvas: Array, rings: Sequence[Array], color: Color, unit: float) -> None:
    fixed = [np.rint(np.clip(ring, -1e6, 1e6) * 2**_SHIFT).astype(np.int32) for ring in rings]
    left, top = np.maximum(fixed[0].min(axis=0) >> _SHIFT, 0)
    right, bottom = np.maximum((fixed[0].max(axis=0) >> _SHIFT) + 2, 0)
    area = canvas[top:bottom, left:right]
    if area.size:
        corner = np.array([left, top], np.int32) << _SHIFT
        filled = cv2.fillPoly(area.copy(), [ring - corner for ring in fixed], color, shift=_SHIFT)
        area[:] = cv2.addWeighted(filled, _TINT, area, 1 - _TINT, 0)
    cv2.polylines(canvas, fixed, True, color, round(2 * unit), cv2.LINE_AA, _SHIFT)


def _draw_label(canvas: Array, found: Detection, text: str, size: int, taken: list[Box]) -> None:
    """Put a tag above the object or, if another is there, below it or on it."""
    tag = _tag(text, size, _color(found.id))[: canvas.shape[0], : canvas.shape[1]]
    (height, width), pad = tag.shape[:2], size // 3
    x, y = found.center
    rows = [y - height / 2, y + height / 2, y - 1.5 * height]
    if found.outline is not None and len(found.outline):
        rows[:0] = found.outline[:, 1].min() - height - pad, found.outline[:, 1].max() + pad
    left = round(max(0, min(x - width / 2, canvas.shape[1] - width)))
    boxes = [
        (left, top, left + width, top + height)
        for top in (round(max(0, min(row, canvas.shape[0] - height))) for row in rows)
    ]
    box = next((box for box in boxes if not any(_overlap(box, b) for b in taken)), boxes[0])
    taken.append(box)
    canvas[box[1] : box[3], box[0] : box[2]] = tag


@lru_cache(512)
def _tag(text: str, size: int, color: Color) -> Array:
    """Text on a colored strip. A letter that no font has is shown by its code, as in \\u9f7f."""
    name = min(_FONTS, key=lambda font: sum(not _has_glyph(font, letter) for letter in text))
    text = "".join(c if _has_glyph(name, c) else ascii(c)[1:-1] for c in text)
    font, pad = _font(name, size), size // 3
    strip = Image.new("RGB", (round(font.getlength(text)) + 2 * pad, size + 2 * pad), color)
    ImageDraw.Draw(strip).text((pad, strip.height / 2), text, _INK, font, anchor="lm")
    return np.asarray(strip)


@lru_cache(64)
def _font(name: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return ImageFont.load_default(size)


@lru_cache(4096)
def _has_glyph(font: str, letter: str) -> bool:
    if letter.isascii():
        return True
    drawn, missing = (bytes(_font(font, 16).getmask(c)) for c in (letter, "\uffff"))
    return drawn != missing


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _caption(found: Detection) -> str:
    words = [] if found.track is None else [f"#{found.track}"]
    words += ["unknown"] if found.id is None else [legible(found.id), f"{found.score:.2f}"]
    if found.id is not None and found.pose and found.pose.mirrored:
        words.append("mirrored")
    if found.size_mm:
        words.append("{:.1f} x {:.1f} mm".format(*found.size_mm))
    return "  ".join(words)


def legible(name: str) -> str:
    name = unicodedata.normalize("NFC", name)  # macOS stores accents apart from their letters
    name = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}...{name[-half:]}"


def _color(name: str | None) -> Color:
    """A bright color that is the same for a name in every frame and run."""
    if name is None:
        return UNKNOWN
    hue = zlib.crc32(name.encode(errors="replace")) % 360 / 360
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.62, 0.98))
    return blue, green, red


def make_folder(folder: str | Path) -> Path:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from error
    return Path(folder)


def _save_picture(folder: Path, name: str, pixels: Array) -> Path:
    suffix = ".jpg" if Path(name).suffix.lower() in (".jpg", ".jpeg") else ".png"
    path = claim(folder, Path(name).stem, suffix)
    path.write_bytes(cv2.imencode(suffix, pixels)[1].tobytes())
    return path


def claim(folder: Path, stem: str, suffix: str) -> Path:
    """Create an empty file under the first name that is free."""
    stem = stem.encode(errors="replace")[:200].decode(errors="ignore") or "overlay"
    for number in itertools.count(1):
        path = folder / (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror}") from error
        break
    return path
