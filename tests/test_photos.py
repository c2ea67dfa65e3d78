"""Pictures as cameras take them and as people save them."""

import io

import cv2
import numpy as np
import pytest
from harness import PARTS, png
from PIL import Image
from shapely import Polygon, box
from studio import SIZE, Studio, coverage, disc, outline_error, polygon, shot

from shapestream.cli.demo.scene import moved, placement
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ReadOptions
from shapestream.common.plane import Plane
from shapestream.engine.readers.photos import read_photo

POSE = placement(250, 190, angle=25, scale=1.1)
SPANNER = PARTS["spanner"]
Y, X = np.indices(SIZE[::-1])[..., None]


def exposed(picture):
    noise = np.random.default_rng(0).normal(0, 2, picture.shape)
    return (
        (cv2.GaussianBlur(picture.astype(float), (0, 0), 0.7) + noise).clip(0, 255).astype(np.uint8)
    )


def laid(cover, background, paint):
    return np.array(background) * (1 - cover) + np.array(paint) * cover


def vignetted(cover):
    light = np.exp(-(((X - 160) / 330) ** 2) - ((Y - 150) / 280) ** 2)
    return laid(cover, (220, 225, 230), (70, 60, 90)) * light


def shadowed(cover):
    shadow = cv2.GaussianBlur(np.roll(cover, (9, 12), (0, 1)), (0, 0), 7)[..., None]
    return laid(cover, (210, 210, 205) * (1 - 0.45 * shadow), (40, 90, 170))


def glaring(cover):
    glare = np.exp(-((X - 255) ** 2 + (Y - 192) ** 2) / 120)
    return laid(cover, (170, 170, 170), 50 + 200 * glare * np.ones(3))


def many_colored(cover):
    colors = np.array([(20, 20, 20), (250, 250, 250), (30, 30, 200), (60, 170, 40)])
    return laid(cover, (140, 130, 125), colors[X[..., 0] // 45 % 4])


def hue_alone(cover):
    return laid(cover, (60, 140, 60), (60, 79, 180))


def on_a_sheet(cover):
    wood = (45, 75, 115) + 14 * np.sin(Y / 2 + np.sin(X / 40))
    sheet = coverage((polygon("", box(-205, -165, 205, 165)), placement(240, 200, 3)))
    return laid(cover, laid(sheet, wood, (232, 235, 238)), (40, 40, 45))


LOOKS = pytest.mark.parametrize(
    "look", [vignetted, shadowed, glaring, many_colored, hue_alone, on_a_sheet]
)


@pytest.fixture(scope="module")
def studio():
    return Studio(list(PARTS.values()))


def enrolled(picture, **options):
    return read_photo("part", picture, ReadOptions(**options))


@LOOKS
def test_a_part_is_found_in_a_photo(studio, look):
    [found] = studio.objects(exposed(look(coverage((SPANNER, POSE)))))
    assert found.id == "spanner" and outline_error(found, SPANNER, POSE) < 1.5


@LOOKS
def test_a_part_is_enrolled_from_a_photo(look):
    [shape] = enrolled(exposed(look(coverage((SPANNER, POSE)))))
    truth, taken = Polygon(moved(SPANNER.outline, POSE)), Polygon(shape.outline).buffer(0)
    assert truth.symmetric_difference(taken).area / truth.length < 0.8
    if look is not shadowed:  # a hole that lies wholly in shadow is taken for solid
        assert len(shape.holes) == len(SPANNER.holes)


def test_a_plate_with_holes_is_not_a_sheet_with_things_on_it():
    plate = polygon("", box(-180, -140, 180, 140) - disc(30, -80) - disc(45, 70, 20))
    [shape] = enrolled(exposed(vignetted(1 - coverage((plate, placement(240, 200, 4))))))
    assert len(shape.holes) == 2


def test_several_objects_are_refused_or_enrolled_as_several():
    photo = shot((PARTS["key"], placement(240, 90)), (PARTS["lever"], placement(240, 290)))
    with pytest.raises(BadInput, match="shows 2 objects"):
        enrolled(photo)
    assert [shape.id for shape in enrolled(photo, several=True)] == ["part-1", "part-2"]


def test_what_cannot_be_enrolled_says_why():
    with pytest.raises(BadInput, match="no object stands out"):
        enrolled(shot())
    with pytest.raises(BadInput, match="edge cuts the object"):
        enrolled(exposed(many_colored(coverage((PARTS["gear"], placement(450, 200))))))


def test_a_photo_on_a_slanted_plane_is_stored_square_on_in_millimeters():
    pose = placement(240, 200, 30, 1.5, tilt=40)
    plane = Plane(np.linalg.inv(np.vstack([placement(0, 0, 0, 1.5, 40), (0, 0, 1)])))
    [shape] = enrolled(shot((SPANNER, pose)), plane=plane)
    assert shape.mm_per_unit == 1
    assert Polygon(shape.outline).area == pytest.approx(Polygon(SPANNER.outline).area, rel=0.02)


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def sideways(image, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.rotate(90, expand=True), kind, exif=exif)


def cut_out(gray):
    clutter = np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    return Image.fromarray(np.dstack([clutter, gray]))


def with_hot_pixel(gray):
    deep = gray * np.uint16(2)
    deep[7, 9] = 65535
    return deep


FILES = {
    "JPEG with EXIF rotation": lambda gray: sideways(Image.fromarray(gray).convert("RGB"), "JPEG"),
    "TIFF with a rotation": lambda gray: sideways(Image.fromarray(gray), "TIFF"),
    "WebP with a rotation": lambda gray: sideways(Image.fromarray(gray).convert("RGB"), "WEBP"),
    "JPEG with a long comment": lambda gray: saved(
        Image.fromarray(gray), "JPEG", comment="x" * 3000
    ),
    "JPEG as webcams leave it": lambda gray: (
        saved(Image.fromarray(gray).convert("RGB"), "JPEG").replace(b"\xff\xda", b"\0\0\xff\xda", 1)
        + bytes(9)
    ),
    "16 bits with a rotation": lambda gray: sideways(Image.fromarray(gray * np.uint16(9)), "PNG"),
    "CMYK JPEG": lambda gray: saved(Image.fromarray(gray).convert("CMYK"), "JPEG"),
    "alpha": lambda gray: saved(cut_out(gray)),
    "alpha with EXIF rotation": lambda gray: sideways(cut_out(gray), "PNG"),
    "opaque alpha": lambda gray: saved(Image.fromarray(gray).convert("RGBA")),
    "palette": lambda gray: saved(Image.fromarray(gray).convert("RGB").quantize(16)),
    "GIF": lambda gray: saved(Image.fromarray(gray), "GIF"),
    "black on white": lambda gray: saved(Image.fromarray(255 - gray), "BMP"),
    "12 of 16 bits": lambda gray: saved(Image.fromarray(gray * np.uint16(16)), "TIFF"),
    "a hot pixel": lambda gray: saved(Image.fromarray(with_hot_pixel(gray)), "TIFF"),
    "ImageJ's signed values": lambda gray: saved(Image.fromarray(gray + np.uint16(2**15)), "TIFF"),
    "TIFF with a thumbnail": lambda gray: saved(
        Image.fromarray(gray), "TIFF", save_all=True, append_images=[Image.new("L", (9, 9))]
    ),
    "16 bits with alpha": lambda gray: png(
        np.dstack([gray, gray, gray, np.full(gray.shape, 65535, np.uint16)])
    ),
    "0 and 1": lambda gray: saved(Image.fromarray(gray // 128)),
    "one bit": lambda gray: saved(Image.fromarray(gray > 127)),
}


@pytest.mark.parametrize("save", FILES.values(), ids=FILES)
def test_ordinary_files_give_the_same_answer(studio, save):
    gray = (255 * coverage((SPANNER, POSE))[..., 0]).astype(np.uint8)
    [found] = studio.objects(save(gray))
    assert found.id == "spanner" and outline_error(found, SPANNER, POSE) < 0.5


def test_a_file_that_could_be_read_two_ways_says_so(studio):
    gray = (255 * coverage((SPANNER, POSE))[..., 0]).astype(np.uint8)
    page = Image.fromarray(gray)
    window = np.pad(np.dstack([gray, np.full_like(gray, 255)]), ((30, 30), (30, 30), (0, 0)))
    files = saved(page, "TIFF", save_all=True, append_images=[page]), saved(Image.fromarray(window))
    stack, screenshot = studio.answers(files)
    assert "stack" in stack.error and "transparent margin" in screenshot.error
    window[..., 0] = 90
    assert len(studio.objects(saved(Image.fromarray(window)))) == 1


def test_twelve_megapixels(studio):
    photo = cv2.resize(exposed(shadowed(coverage((SPANNER, POSE)))), None, fx=8, fy=8)
    [found] = studio.objects(cv2.imencode(".jpg", photo)[1].tobytes())
    pose = 8 * POSE + [[0, 0, 3.5], [0, 0, 3.5]]
    assert found.id == "spanner" and outline_error(found, SPANNER, pose) < 12


def test_a_photo_of_a_part_and_a_drawing_with_its_outline_are_both_listed():
    def photo(x):
        return exposed(many_colored(coverage((polygon("drawn", disc(90)), placement(x, 200)))))

    [shown] = enrolled(photo(200))
    assert shown.from_photo
    [found] = Studio([polygon("drawn", disc(50)), shown]).objects(
        exposed(vignetted(coverage((polygon("", disc(70)), POSE))))
    )
    assert {found.id, *found.alike} == {"part", "drawn"}


def test_a_seam_in_the_belt_hides_nothing_beyond_it(studio):
    belt = np.where(abs(X - 265) < 3, 215, 150) * np.ones(3)
    placed = [(PARTS["key"], placement(130, 200, 70)), (PARTS["cam"], placement(380, 200))]
    paint = np.array([(20, 20, 20), (30, 30, 200)])[Y[..., 0] // 45 % 2]
    assert {"key", "cam"} <= set(studio.names(exposed(laid(coverage(*placed), belt, paint))))
