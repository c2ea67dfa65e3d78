"""The two kinds of segment, of 2D shapes and of 3D objects. The second is imported on need."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from shapestream.common.arrays import Array
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid
from shapestream.engine.index.segment import Segment

if TYPE_CHECKING:
    from shapestream.engine.solids.segment import SolidSegment

AnySegment: TypeAlias = "Segment | SolidSegment"


def kind_of(array_names: Collection[str]) -> "type[AnySegment]":
    return _solid_kind() if "to_files" in array_names else Segment


def build(numbered: Sequence[tuple[int, Shape | Solid]]) -> list[AnySegment]:
    """A segment for each kind that is among these."""
    shapes = [(number, each) for number, each in numbered if isinstance(each, Shape)]
    solids = [(number, each) for number, each in numbered if isinstance(each, Solid)]
    segments: list[AnySegment] = [Segment.build(shapes)] if shapes else []
    return [*segments, _solid_kind().build(solids)] if solids else segments


def merge(segments: Sequence[Any], keep: Sequence[Array] = ()) -> AnySegment:
    """One segment of several of one kind."""
    return type(segments[0]).merge(segments, keep)


def _solid_kind() -> "type[SolidSegment]":
    from shapestream.engine.solids.segment import SolidSegment

    return SolidSegment
