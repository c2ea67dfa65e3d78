"""The calls on look-alikes, 3D scans and polynomials, and what they take."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import cast, get_args

import numpy as np

from shapestream.common.arrays import Array
from shapestream.common.catalog import Item, Upload
from shapestream.common.errors import BadInput
from shapestream.common.frames import checked_frame, read_file
from shapestream.common.inputs import Contour, ContourBatch, ReadOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Duplicate, Ranking
from shapestream.common.polynomials import Comparison, Fit, Over
from shapestream.common.solids import Cloud, Mesh, SolidMatch
from shapestream.common.uploads import check_name, checked_item, source_of, table

Geometry = Item | ContourBatch | Cloud | Mesh
"""A file in memory, an outline, contours or pen strokes, loose points, or a mesh."""

GeometryLike = Geometry | Contour | str | os.PathLike[str] | bytes | Array
"""Also one contour, a file's path, or a picture: encoded, or as pixels."""


class Toolkit(ABC):
    """Each call raises BadInput, with the cause, for data that it cannot use."""

    @abstractmethod
    def similar(
        self,
        query: GeometryLike,
        top: int = DEFAULT_TOP,
        *,
        outlines: bool = False,
        read: ReadOptions | None = None,
    ) -> Ranking:
        """The `top` shapes most like a picture, a sketch, a drawing, an outline or pen strokes.

        With `outlines`, the ranking holds what a contact sheet needs.
        """

    @abstractmethod
    def near_duplicates(self, tolerance: float = DUPLICATE_TOLERANCE) -> list[Duplicate]:
        """Pairs of shapes whose gap is at most `tolerance` of their length, closest first."""

    @abstractmethod
    def recognize_solid(self, scan: GeometryLike) -> SolidMatch:
        """Name the one 3D object in a mesh, a cloud or a file of either, and give its pose."""

    @abstractmethod
    def fit(
        self,
        data: GeometryLike,
        degree: int | None = None,
        *,
        affine: bool = False,
        read: ReadOptions | None = None,
    ) -> Fit:
        """A polynomial whose zero set is a curve or a surface. `degree` is chosen if none.

        With `affine`, it follows any affine map of the data, not only a turn, shift or scaling.
        """

    @abstractmethod
    def compare(self, first: Fit, second: Fit, over: Over = "union") -> Comparison:
        """PIM between two fits where they lie, over the points of either or both."""


def gathered(given: GeometryLike) -> Geometry:
    """In the one form that both the engine and the wire take. Raises BadInput."""
    if isinstance(given, str | os.PathLike):
        given = Upload(Path(given).name, read_file(given))
    elif isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] in (2, 3):
        raise BadInput("give points as a Contour if they are in order, or else as a Cloud")
    elif isinstance(given, bytes | np.ndarray):
        given = Upload("picture.png", given)  # pictures are told apart by their content
    if isinstance(given, Item):
        check_name(source_of(given))
        return checked_item(given)
    if isinstance(given, Cloud):
        points = table(given.points, "the points", 2, 3)
        if given.normals is None:
            return Cloud(points)
        return Cloud(points, table(given.normals, "the normals", points.shape[1]))
    if isinstance(given, Mesh):
        faces = table(given.faces, "the faces", 3)
        if not ((faces >= 0) & (faces < len(given.vertices)) & (faces % 1 == 0)).all():
            raise BadInput("a face names a vertex that the mesh does not have")
        return Mesh(table(given.vertices, "the vertices", 3), faces.astype(np.int64))
    if not isinstance(given, Contour | ContourBatch):
        raise BadInput(f"a {type(given).__name__} is no file, picture, outline, cloud or mesh")
    batch = checked_frame(ContourBatch([given]) if isinstance(given, Contour) else given)
    return cast(ContourBatch, batch)


def whole(number: int, name: str) -> int:
    if not isinstance(number, int | np.integer) or abs(number) >= 2**63:
        raise BadInput(f"{name} must be a small whole number, not {number!r}")
    return int(number)


def check_over(over: Over) -> None:
    if over not in get_args(Over):
        raise BadInput(f"compare over first, second or union, not {over!r}")
