"""The toolkit's values to messages and back. Decoding raises BadInput for a malformed one."""

from collections.abc import Iterable
from typing import get_args

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour, ContourBatch, ReadOptions
from shapestream.common.likeness import Duplicate, LookAlike, Ranking
from shapestream.common.polynomials import MAX_DEGREE, Comparison, Fit, Over, Polynomial
from shapestream.common.results import Candidate
from shapestream.common.solids import Cloud, Mesh, SolidMatch
from shapestream.common.toolkit import Geometry, GeometryLike, check_over, gathered, whole
from shapestream.protos import shapestream_pb2 as shapes
from shapestream.protos import toolkit_pb2 as pb
from shapestream.protos import wire
from shapestream.protos.wire import flat, optional, rows

_OVERS = {over: pb.CompareFitsRequest.Over.Value(f"OVER_{over.upper()}") for over in get_args(Over)}


def encode_geometry(given: GeometryLike) -> pb.Geometry:
    geometry = gathered(given)
    if isinstance(geometry, ContourBatch):
        return pb.Geometry(contours=wire.encode_frame(geometry).contours)
    if isinstance(geometry, Cloud):
        points, normals = geometry.points, geometry.normals
        cloud = pb.Cloud(dimension=points.shape[1], coordinates=flat(points))
        cloud.normals.extend(() if normals is None else flat(normals))
        return pb.Geometry(cloud=cloud)
    if isinstance(geometry, Mesh):
        faces = geometry.faces.ravel().tolist()
        return pb.Geometry(mesh=pb.Mesh(vertices=flat(geometry.vertices), faces=faces))
    return pb.Geometry(item=wire.encode_item(geometry))


def decode_geometry(geometry: pb.Geometry) -> Geometry:
    match geometry.WhichOneof("kind"):
        case "item":
            return wire.decode_item(geometry.item)
        case "contours":
            contours = geometry.contours.contours
            return ContourBatch([Contour(rows(each.xy, 2), not each.open) for each in contours])
        case "cloud":
            cloud, width = geometry.cloud, _dimension(geometry.cloud)
            normals = rows(cloud.normals, width) if cloud.normals else None
            return Cloud(rows(cloud.coordinates, width), normals)
        case "mesh":
            return gathered(Mesh(rows(geometry.mesh.vertices, 3), rows(geometry.mesh.faces, 3)))
    raise BadInput("the message holds no geometry")


def _dimension(message: pb.Cloud | pb.Polynomial) -> int:
    if message.dimension not in (2, 3):
        raise BadInput(f"the dimension must be 2 or 3, not {message.dimension}")
    return message.dimension


# Look-alikes


def encode_similar(
    query: GeometryLike, top: int, outlines: bool, read: ReadOptions | None
) -> pb.SimilarRequest:
    return pb.SimilarRequest(
        query=encode_geometry(query),
        top=whole(top, "top"),
        outlines=outlines,
        read=wire.encode_read_options(read or ReadOptions()),
    )


def encode_ranking(ranking: Ranking) -> pb.LookAlikes:
    candidates = (
        pb.LookAlike(id=each.id, score=each.score, rings=_encode_rings(each.rings))
        for each in ranking.candidates
    )
    return pb.LookAlikes(candidates=candidates, rings=_encode_rings(ranking.rings))


def decode_ranking(ranking: pb.LookAlikes) -> Ranking:
    candidates = (LookAlike(c.id, c.score, _decode_rings(c.rings)) for c in ranking.candidates)
    return Ranking(tuple(candidates), _decode_rings(ranking.rings))


def _encode_rings(rings: Iterable[Array]) -> list[shapes.Points]:
    return [shapes.Points(xy=flat(ring)) for ring in rings]


def _decode_rings(rings: Iterable[shapes.Points]) -> tuple[Array, ...]:
    return tuple(rows(ring.xy, 2) for ring in rings)


def encode_duplicates(pairs: Iterable[Duplicate]) -> pb.Duplicates:
    return pb.Duplicates(pairs=(pb.Duplicate(**vars(pair)) for pair in pairs))


def decode_duplicates(reply: pb.Duplicates) -> list[Duplicate]:
    return [Duplicate(pair.first, pair.second, pair.gap, pair.mirrored) for pair in reply.pairs]


# 3D recognition


def encode_scan(scan: GeometryLike) -> pb.RecognizeSolidRequest:
    return pb.RecognizeSolidRequest(scan=encode_geometry(scan))


def encode_match(match: SolidMatch) -> pb.SolidMatch:
    return pb.SolidMatch(
        id=match.id,
        score=match.score,
        candidates=(shapes.Candidate(**vars(each)) for each in match.candidates),
        matrix=None if match.matrix is None else flat(match.matrix),
        scale=match.scale,
        visible=match.visible,
        reason=match.reason,
    )


def decode_match(match: pb.SolidMatch) -> SolidMatch:
    return SolidMatch(
        id=optional(match, "id"),
        score=match.score,
        candidates=tuple(Candidate(each.id, each.score) for each in match.candidates),
        matrix=rows(match.matrix, 4) if match.matrix else None,
        scale=optional(match, "scale"),
        visible=optional(match, "visible"),
        reason=optional(match, "reason"),
    )


# Polynomials


def encode_fit_request(
    data: GeometryLike, degree: int | None, affine: bool, read: ReadOptions | None
) -> pb.FitRequest:
    return pb.FitRequest(
        data=encode_geometry(data),
        degree=None if degree is None else whole(degree, "the degree"),
        affine=affine,
        read=wire.encode_read_options(read or ReadOptions()),
    )


def encode_fit(fit: Fit) -> pb.Fit:
    polynomial = pb.Polynomial(
        dimension=fit.polynomial.dimension,
        coefficients=flat(fit.polynomial.coefficients),
        frame=flat(fit.polynomial.frame),
    )
    return pb.Fit(polynomial=polynomial, points=flat(fit.points), residual=fit.residual)


def decode_fit(fit: pb.Fit) -> Fit:
    dimension = _dimension(fit.polynomial)
    values, frame = np.array(fit.polynomial.coefficients), rows(fit.polynomial.frame, dimension + 1)
    side = round(len(values) ** (1 / dimension))
    if side**dimension != len(values) or not 1 <= side - 1 <= MAX_DEGREE:
        raise BadInput(f"{len(values)} coefficients make no degree from 1 to {MAX_DEGREE}")
    if len(frame) != dimension or not (np.isfinite(frame).all() and np.isfinite(values).all()):
        raise BadInput(f"a polynomial takes finite numbers, and a frame of {dimension} rows")
    polynomial = Polynomial(values.reshape((side,) * dimension), frame)
    return Fit(polynomial, rows(fit.points, dimension), fit.residual)


def encode_pair(first: Fit, second: Fit, over: Over) -> pb.CompareFitsRequest:
    check_over(over)
    return pb.CompareFitsRequest(
        first=encode_fit(first), second=encode_fit(second), over=_OVERS[over]
    )


def decode_pair(request: pb.CompareFitsRequest) -> tuple[Fit, Fit, Over]:
    for over, code in _OVERS.items():
        if code == (request.over or request.OVER_UNION):
            return decode_fit(request.first), decode_fit(request.second), over
    raise BadInput(f"{request.over} is no value of `over`")


def encode_comparison(comparison: Comparison) -> pb.FitComparison:
    return pb.FitComparison(**vars(comparison))


def decode_comparison(reply: pb.FitComparison) -> Comparison:
    return Comparison(
        reply.distance, reply.inner_product, reply.first_norm, reply.second_norm, reply.cosine
    )
