"""Meshes and point clouds, and what 3D recognition says of them."""

from dataclasses import dataclass

from shapestream.common.arrays import Array
from shapestream.common.results import Candidate

MESH_SUFFIXES = frozenset({".glb", ".obj", ".off", ".ply", ".stl"})
POINT_SUFFIXES = frozenset({".xyz"})
SOLID_SUFFIXES = MESH_SUFFIXES | POINT_SUFFIXES


@dataclass(frozen=True, eq=False)
class Mesh:
    """A surface of triangles."""

    vertices: Array
    """(n, 3)."""
    faces: Array
    """(m, 3) indices of vertices."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points on a curve or a surface, in any order."""

    points: Array
    """(n, 2) or (n, 3)."""
    normals: Array | None = None
    """One for each point, all to the same side. Estimated where they are needed and missing."""


@dataclass(frozen=True, eq=False)
class Solid:
    """A 3D object in the catalog, in the coordinates of the file that it came from."""

    id: str
    points: Array
    """(n, 3), spread over its surface, in random order."""


@dataclass(frozen=True, eq=False)
class SolidMatch:
    """What a scan of one object shows."""

    id: str | None
    """None for an unknown object."""
    score: float
    """0 to 1: the quality of the first candidate's fit."""
    candidates: tuple[Candidate, ...] = ()
    """Best first."""
    matrix: Array | None = None
    """(3, 4): the enrolled file's coordinates to the scan's, by a turn, a scale and a shift."""
    scale: float | None = None
    """Scan units per enrolled unit."""
    visible: float | None = None
    """The share of the object's surface that the scan covers."""
    reason: str | None = None
    """Why the object is unknown."""
