"""Recognition in this process, with no server and no Ray."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from shapestream.common.catalog import Description, Enrollment, EnrollOptions, Entry
from shapestream.common.frames import Feed, Outgoing
from shapestream.common.inputs import Frame, ReadOptions, RecognizeOptions
from shapestream.common.likeness import DEFAULT_TOP, DUPLICATE_TOLERANCE, Duplicate, Ranking
from shapestream.common.plane import Plane
from shapestream.common.polynomials import Comparison, Fit, Over
from shapestream.common.recognizer import Recognizer
from shapestream.common.results import Result
from shapestream.common.shapes import Shape
from shapestream.common.solids import Solid, SolidMatch
from shapestream.common.toolkit import GeometryLike, gathered, whole
from shapestream.common.uploads import Batch
from shapestream.engine.service.service import Service

if TYPE_CHECKING:  # Numba is imported only by the calls that need it
    from shapestream.engine.workers import Workers


class Local(Recognizer):
    """Works on the catalog in a data folder: by default the user's own."""

    def __init__(self, data: str | os.PathLike[str] | None = None) -> None:
        self._service = Service(data_folder(data), _start_workers)
        self.templates, self.populations = self._service.templates, self._service.populations

    def get(self, id: str) -> Shape | Solid:
        return self._service.get(id)

    def list_shapes(self) -> Iterator[Entry]:
        entries, token = self._service.page()
        yield from entries
        while token:
            entries, token = self._service.page(token)
            yield from entries

    def remove(self, *ids: str) -> list[str]:
        return self._service.remove(ids)

    def describe(self) -> Description:
        return self._service.describe()

    def similar(
        self,
        query: GeometryLike,
        top: int = DEFAULT_TOP,
        *,
        outlines: bool = False,
        read: ReadOptions | None = None,
    ) -> Ranking:
        query, top = gathered(query), whole(top, "top")
        return self._service.similar(query, top, outlines=outlines, read=read)

    def near_duplicates(self, tolerance: float = DUPLICATE_TOLERANCE) -> list[Duplicate]:
        return self._service.near_duplicates(tolerance)

    def recognize_solid(self, scan: GeometryLike) -> SolidMatch:
        return self._service.recognize_solid(gathered(scan))

    def fit(
        self,
        data: GeometryLike,
        degree: int | None = None,
        *,
        affine: bool = False,
        read: ReadOptions | None = None,
    ) -> Fit:
        return self._service.fit(gathered(data), degree, affine, read or ReadOptions())

    def compare(self, first: Fit, second: Fit, over: Over = "union") -> Comparison:
        return self._service.compare(first, second, over)

    def close(self) -> None:
        self._service.close(tidy=True)

    def _enroll(
        self, batches: Iterator[Batch], options: EnrollOptions
    ) -> Iterator[tuple[Batch, list[Enrollment]]]:
        from shapestream.engine.service.enroller import Enroller

        enroller = Enroller(self._service)
        for batch in batches:
            yield batch, enroller.enroll(batch.items, options)

    def _recognize(self, frame: Frame, plane: Plane | None) -> Result:
        from shapestream.engine.service.session import Session

        (result,) = Session(self._service, RecognizeOptions(plane=plane), False).recognize(frame)
        return result

    def _stream(
        self, feed: Feed, outgoing: Iterator[Outgoing], provisional: bool
    ) -> Iterator[tuple[Outgoing, Result]]:
        from shapestream.engine.service.session import Session
        from shapestream.engine.warmup import warm_up

        session = Session(self._service, feed.options, provisional)
        if feed.live:  # get ready now, so that the first frames are fresh
            warm_up()
        self._service.index.follow_others()
        for sent in outgoing:
            for result in session.recognize(sent.frame):
                yield sent, result


def data_folder(data: str | os.PathLike[str] | None) -> Path:
    return Path(data).expanduser() if data else platformdirs.user_data_path("shapestream", False)


def _start_workers() -> "Workers":
    from shapestream.engine.warmup import announce_compiling
    from shapestream.engine.workers import LocalWorkers

    announce_compiling()
    return LocalWorkers()
