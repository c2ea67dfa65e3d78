"""Pictures stored with the shapes of their objects, and the calls that compare them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from shapestream.common.arrays import Array
from shapestream.common.catalog import Status
from shapestream.common.errors import BadInput
from shapestream.common.frames import FrameLike
from shapestream.common.plane import Plane

MAX_BINS, MAX_TOP = 256, 1000


@dataclass(frozen=True)
class PopulationEntry:
    """A stored picture."""

    name: str
    objects: int
    """How many whole objects it shows."""
    unit: str
    """Of its lengths: "px" or "mm"."""


@dataclass(frozen=True)
class Comparison:
    """How to compare populations."""

    parameters: Sequence[str] = ("stretch", "area", "circularity", "roughness")
    """Any of the template's parameters, and area, length, width, circularity, roughness, cost."""
    bins: int = 6
    metric: str = "bhattacharyya"
    """Or "chi-squared", or "intersection"."""
    top: int = 5
    thumbnails: bool = False

    def __post_init__(self) -> None:
        if not 2 <= self.bins <= MAX_BINS:
            raise BadInput(f"the number of bins must be from 2 to {MAX_BINS}, not {self.bins}")
        if not 1 <= self.top <= MAX_TOP:
            raise BadInput(f"ask for 1 to {MAX_TOP:,} matches, not {self.top}")
        if not 0 < len(set(self.parameters)) == len(self.parameters):
            raise BadInput("choose one or more parameters, each once")


@dataclass(frozen=True, eq=False)
class Population:
    """A picture's distributions, and how far they are from the query's."""

    name: str
    objects: int
    distance: float
    """From 0 for equal histograms to 1 for disjoint ones."""
    histograms: Array
    """(parameters, bins), each row summing to 1."""
    thumbnail: bytes = b""
    """A small JPEG, if it was asked for."""


@dataclass(frozen=True, eq=False)
class Ranking:
    query: Population
    matches: tuple[Population, ...]
    """Most alike first."""
    parameters: tuple[str, ...]
    centers: Array
    """(parameters, bins): the value at the middle of each bin."""
    unit: str


class Populations(ABC):
    """Each template has its own pictures. Every call raises NotFound for an unknown template."""

    @abstractmethod
    def add(
        self,
        template: str,
        name: str,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        replace: bool = False,
    ) -> tuple[Status, PopulationEntry]:
        """Detect a picture's objects, and store their parameters under `name`."""

    @abstractmethod
    def search(
        self,
        template: str,
        picture: FrameLike,
        comparison: Comparison | None = None,
        *,
        plane: Plane | None = None,
    ) -> Ranking:
        """The stored pictures whose objects are most like this picture's."""

    @abstractmethod
    def remove(self, template: str, *names: str) -> Sequence[str]:
        """Remove pictures, and return those of the names that were stored."""

    @abstractmethod
    def list(self, template: str) -> Sequence[PopulationEntry]:
        """The stored pictures, in the order of their names."""
