"""Plain values to messages and back. Decoding raises BadInput for what no value can hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import (
    Description,
    Enrollment,
    EnrollOptions,
    Entry,
    Item,
    Status,
    Upload,
)
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch, Frame, ReadOptions, RecognizeOptions
from shapestream.common.operations import ActorHealth, ServerStatus
from shapestream.common.plane import Plane
from shapestream.common.results import Candidate, Detection, Pose, Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.protos import shapestream_pb2 as pb

_DEPTHS: dict[pb.Pixels.Depth.ValueType, np.dtype] = {
    pb.Pixels.DEPTH_UINT8: np.dtype("u1"),
    pb.Pixels.DEPTH_UINT16: np.dtype("<u2"),
    pb.Pixels.DEPTH_FLOAT32: np.dtype("<f4"),
}
STATUSES = {status: pb.Enrollment.Status.Value(f"STATUS_{status.name}") for status in Status}

# Geometry


def encode_plane(plane: Plane | None) -> pb.Plane | None:
    if plane is None:
        return None
    width, height = plane.frame_size or (0, 0)
    return pb.Plane(matrix=flat(plane.matrix), frame_width=width, frame_height=height)


def decode_plane(parent: Any) -> Plane | None:
    """The `plane` field of any message that has one."""
    if (plane := optional(parent, "plane")) is None:
        return None
    size = (plane.frame_width, plane.frame_height)
    return Plane(rows(plane.matrix, 3), size if any(size) else None)


def encode_shape(shape: Shape) -> pb.Shape:
    return pb.Shape(
        id=shape.id,
        outline=pb.Points(xy=flat(shape.outline)),
        holes=[pb.Points(xy=flat(hole)) for hole in shape.holes],
        mm_per_unit=shape.mm_per_unit,
        y_up=shape.y_up,
        from_photo=shape.from_photo,
    )


def decode_shape(shape: pb.Shape) -> Shape:
    holes = tuple(rows(hole.xy, 2) for hole in shape.holes)
    scale = optional(shape, "mm_per_unit")
    return Shape(shape.id, rows(shape.outline.xy, 2), holes, scale, shape.y_up, shape.from_photo)


def encode_enrolled(shape: Shape | Solid) -> pb.Shape:
    if isinstance(shape, Solid):
        return pb.Shape(id=shape.id, xyz=flat(shape.points))
    return encode_shape(shape)


def decode_enrolled(shape: pb.Shape) -> Shape | Solid:
    return Solid(shape.id, rows(shape.xyz, 3)) if shape.xyz else decode_shape(shape)


# Frames


def encode_frame(frame: Frame) -> pb.Frame:
    """Takes a frame as `checked_frame` returns it."""
    if isinstance(frame, bytes):
        return pb.Frame(encoded=frame)
    if isinstance(frame, ContourBatch):
        contours = [pb.Contour(xy=flat(c.points), open=not c.closed) for c in frame.contours]
        return pb.Frame(contours=pb.ContourBatch(contours=contours, more=frame.more))
    return pb.Frame(pixels=_encode_pixels(frame))


def decode_frame(frame: pb.Frame) -> Frame:
    match frame.WhichOneof("kind"):
        case "encoded":
            return frame.encoded
        case "pixels":
            return _decode_pixels(frame.pixels)
        case "contours":
            contours = [Contour(rows(c.xy, 2), not c.open) for c in frame.contours.contours]
            return ContourBatch(contours, frame.contours.more)
    raise BadInput("the message holds no frame")


def _encode_pixels(pixels: Array) -> pb.Pixels:
    height, width, channels = pixels.shape
    (depth,) = (depth for depth, dtype in _DEPTHS.items() if dtype == pixels.dtype)
    data = pixels.tobytes()
    return pb.Pixels(width=width, height=height, channels=channels, depth=depth, data=data)


def _decode_pixels(pixels: pb.Pixels) -> Array:
    dtype, data = _DEPTHS.get(pixels.depth or pb.Pixels.DEPTH_UINT8), pixels.data
    if dtype is None or pixels.channels not in (1, 3, 4):
        raise BadInput("pixels need 1, 3 or 4 channels, of a known depth")
    if not pixels.width or not pixels.height:
        raise BadInput("the picture is empty")
    size = pixels.height * pixels.width * pixels.channels * dtype.itemsize
    if size != len(data):
        raise BadInput(
            f"{pixels.width}x{pixels.height}x{pixels.channels} pixels of {dtype} take"
            f" {size:,} bytes, but {len(data):,} were sent"
        )
    return np.frombuffer(data, dtype).reshape(pixels.height, pixels.width, pixels.channels)


# Recognition


def encode_recognize_options(options: RecognizeOptions, provisional: bool) -> pb.RecognizeOptions:
    plane = encode_plane(options.plane)
    return pb.RecognizeOptions(track=options.track, plane=plane, final_only=not provisional)


def decode_recognize_options(options: pb.RecognizeOptions) -> tuple[RecognizeOptions, bool]:
    return RecognizeOptions(options.track, decode_plane(options)), not options.final_only


def encode_result(result: Result) -> pb.Result:
    objects = map(_encode_detection, result.objects)
    return pb.Result(frame=result.frame, final=result.final, objects=objects, error=result.error)


def decode_result(result: pb.Result) -> Result:
    objects = tuple(map(_decode_detection, result.objects))
    return Result(objects, result.final, result.frame, optional(result, "error"))


def _encode_detection(found: Detection) -> pb.Detection:
    return pb.Detection(
        id=found.id,
        score=found.score,
        candidates=[pb.Candidate(id=each.id, score=each.score) for each in found.candidates],
        center=found.center,
        outline=None if found.outline is None else pb.Points(xy=flat(found.outline)),
        holes=[pb.Points(xy=flat(hole)) for hole in found.holes],
        pose=_encode_pose(found.pose) if found.pose else None,
        alike=found.alike,
        reason=found.reason,
        track=found.track,
        counted=bool(found.counted),
        center_mm=found.center_mm,
        size_mm=found.size_mm,
    )


def _decode_detection(found: pb.Detection) -> Detection:
    return Detection(
        id=optional(found, "id"),
        score=found.score,
        candidates=tuple(Candidate(each.id, each.score) for each in found.candidates),
        center=(found.center[0], found.center[1]),
        outline=rows(found.outline.xy, 2) if found.HasField("outline") else None,
        holes=tuple(rows(hole.xy, 2) for hole in found.holes),
        pose=_decode_pose(found.pose) if found.HasField("pose") else None,
        alike=tuple(found.alike),
        reason=optional(found, "reason"),
        track=optional(found, "track"),
        counted=found.counted,
        center_mm=_pair(found.center_mm),
        size_mm=_pair(found.size_mm),
    )


def _encode_pose(pose: Pose) -> pb.Pose:
    return pb.Pose(
        matrix=flat(pose.matrix),
        angle=pose.angle,
        scale=pose.scale,
        tilt=pose.tilt,
        mirrored=bool(pose.mirrored),
        visible=pose.visible,
        symmetry=pose.symmetry,
        homography=None if pose.homography is None else flat(pose.homography),
    )


def _decode_pose(pose: pb.Pose) -> Pose:
    return Pose(
        matrix=rows(pose.matrix, 3),
        angle=pose.angle,
        scale=pose.scale,
        tilt=pose.tilt,
        mirrored=pose.mirrored,
        visible=pose.visible,
        symmetry=pose.symmetry,
        homography=rows(pose.homography, 3) if pose.homography else None,
    )


# The catalog


def encode_enroll_request(items: Sequence[Item], options: EnrollOptions) -> pb.EnrollRequest:
    sent = encode_read_options(options.read)
    sent.replace, sent.dry_run, sent.outlines = options.replace, options.dry_run, options.outlines
    return pb.EnrollRequest(items=map(encode_item, items), options=sent)


def encode_read_options(read: ReadOptions) -> pb.EnrollOptions:
    plane = encode_plane(read.plane)
    return pb.EnrollOptions(several=read.several, plane=plane, units=read.units, layers=read.layers)


def decode_read_options(options: pb.EnrollOptions) -> ReadOptions:
    units, layers = optional(options, "units"), tuple(options.layers)
    return ReadOptions(options.several, decode_plane(options), units, layers)


def decode_enroll_request(
    request: pb.EnrollRequest,
) -> tuple[list[Item | Enrollment], EnrollOptions]:
    """A malformed item becomes its own refusal."""
    options, read = request.options, decode_read_options(request.options)
    items = [_item_or_refusal(item) for item in request.items]
    return items, EnrollOptions(read, options.replace, options.dry_run, options.outlines)


def encode_item(item: Item) -> pb.EnrollItem:
    if isinstance(item, Upload):
        return pb.EnrollItem(upload=encode_upload(item))
    return pb.EnrollItem(shape=encode_enrolled(item))


def decode_item(item: pb.EnrollItem) -> Item:
    return decode_enrolled(item.shape) if item.HasField("shape") else decode_upload(item.upload)


def _item_or_refusal(item: pb.EnrollItem) -> Item | Enrollment:
    try:
        return decode_item(item)
    except BadInput as error:
        return Enrollment.refusal(item.shape.id or item.upload.name, error)


def encode_upload(upload: Upload) -> pb.Upload:
    if isinstance(upload.data, bytes):
        return pb.Upload(name=upload.name, data=upload.data, lines_before=upload.lines_before)
    return pb.Upload(name=upload.name, pixels=_encode_pixels(upload.data))


def decode_upload(upload: pb.Upload) -> Upload:
    data = _decode_pixels(upload.pixels) if upload.HasField("pixels") else upload.data
    return Upload(upload.name, data, upload.lines_before)


def decode_status(code: int) -> Status:
    return next(status for status in Status if STATUSES[status] == code)


def encode_enrollment(enrollment: Enrollment) -> pb.Enrollment:
    return pb.Enrollment(
        source=enrollment.source,
        status=STATUSES[enrollment.status],
        id=enrollment.id,
        error=enrollment.error,
        shape=encode_shape(enrollment.shape) if enrollment.shape else None,
    )


def decode_enrollment(enrollment: pb.Enrollment) -> Enrollment:
    shape = decode_shape(enrollment.shape) if enrollment.HasField("shape") else None
    id, error = optional(enrollment, "id"), optional(enrollment, "error")
    return Enrollment(enrollment.source, decode_status(enrollment.status), id, error, shape)


def encode_entry(entry: Entry) -> pb.Entry:
    return pb.Entry(**vars(entry))


def decode_entry(entry: pb.Entry) -> Entry:
    return Entry(entry.id, entry.points, entry.holes, optional(entry, "mm_per_unit"), entry.solid)


def encode_description(description: Description) -> pb.Description:
    suffixes = sorted(description.suffixes)
    return pb.Description(shapes=description.shapes, shards=description.shards, suffixes=suffixes)


def decode_description(description: pb.Description) -> Description:
    return Description(description.shapes, description.shards, frozenset(description.suffixes))


def decode_server_status(status: Any) -> ServerStatus:
    actors = tuple(ActorHealth(a.role, a.ready, a.restarts, a.node, a.pid) for a in status.actors)
    counts = status.shapes, status.calls, status.waiting, status.frames
    return ServerStatus(status.version, status.uptime, *counts, actors)


def optional(message: Any, field: str) -> Any:
    return getattr(message, field) if message.HasField(field) else None


def _pair(values: Sequence[float]) -> tuple[float, float] | None:
    return (values[0], values[1]) if values else None


def flat(array: Array) -> list[float]:
    return array.ravel().tolist()


def rows(values: Sequence[float], width: int) -> Array:
    if len(values) % width:
        raise BadInput(f"{len(values)} numbers do not make rows of {width}")
    return np.array(values, float).reshape(-1, width)
