"""The Python client. `shapestream.engine.local.Local` answers the same calls in process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapestream.client.blocking import Client
from shapestream.common.catalog import Enrollment, EnrollOptions, Entry, Status, Upload
from shapestream.common.errors import (
    BadInput,
    CatalogError,
    DeadlineExceeded,
    Forbidden,
    NotFound,
    Overloaded,
    ShapestreamError,
    Unauthenticated,
    Unavailable,
)
from shapestream.common.inputs import Contour, ContourBatch, ReadOptions
from shapestream.common.likeness import Duplicate, LookAlike
from shapestream.common.plane import Plane
from shapestream.common.polynomials import Fit, Polynomial
from shapestream.common.populations import Comparison, Ranking
from shapestream.common.results import Candidate, Detection, Pose, Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Cloud, Mesh, Solid, SolidMatch
from shapestream.common.templates import Census, Specimen, label_image

if TYPE_CHECKING:
    from shapestream.client.asynchronous import AsyncClient
    from shapestream.client.sources import Source

__all__ = [
    "AsyncClient",
    "BadInput",
    "Candidate",
    "CatalogError",
    "Census",
    "Client",
    "Cloud",
    "Comparison",
    "Contour",
    "ContourBatch",
    "DeadlineExceeded",
    "Detection",
    "Duplicate",
    "EnrollOptions",
    "Enrollment",
    "Entry",
    "Fit",
    "Forbidden",
    "LookAlike",
    "Mesh",
    "NotFound",
    "Overloaded",
    "Plane",
    "Polynomial",
    "Pose",
    "Ranking",
    "ReadOptions",
    "Result",
    "Shape",
    "ShapestreamError",
    "Solid",
    "SolidMatch",
    "Source",
    "Specimen",
    "Status",
    "Unauthenticated",
    "Unavailable",
    "Upload",
    "label_image",
]

_ON_FIRST_USE = {"AsyncClient": "asynchronous", "Source": "sources"}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
