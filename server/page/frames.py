"""The page's calls on one frame: showing it, and explaining an object in it."""

import cv2
from aiohttp import web

from shapestream.common.errors import BadInput
from shapestream.common.forms import Fields, detection_fields, rounded
from shapestream.common.inputs import Picture
from shapestream.engine.matching import explain as evidence
from shapestream.engine.readers.pictures import load
from shapestream.server.page.calls import Call

_LONGEST_JPEG_SIDE = 65_500


def picture(call: Call) -> web.Response:
    return web.Response(body=as_jpeg(call.body), content_type="image/jpeg")


def as_jpeg(picture: Picture) -> bytes:
    """The pixels that the engine sees. Browsers cannot show raw ones, or a microscope's TIFF."""
    pixels = load(picture)
    if max(pixels.shape) > _LONGEST_JPEG_SIDE:
        raise BadInput(f"the page cannot show a side of more than {_LONGEST_JPEG_SIDE:,} pixels")
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def explain(call: Call) -> Fields:
    service, point = call.service, (call.number("x"), call.number("y"))
    (why,) = service.patiently(lambda: [evidence.explain(service.workers, call.body, point)])
    return {
        "object": detection_fields(why.detection, outlines=True),
        "seen": [rounded(ring) for ring in why.seen],
        "patches": [vars(each) | {"points": rounded(each.points[::2])} for each in why.patches],
        "fits": [vars(each) | {"rings": [*map(rounded, each.rings)]} for each in why.fits],
        "unteachable": why.unteachable,
    }
