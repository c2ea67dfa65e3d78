"""Storing pictures' populations, and ranking them against a query."""

import itertools
from collections.abc import Sequence
from dataclasses import replace as changed

from shapestream.common.catalog import Status
from shapestream.common.frames import FrameLike, checked_frame
from shapestream.common.plane import Plane
from shapestream.common.populations import Comparison, PopulationEntry, Populations, Ranking
from shapestream.engine.catalog.database import Database
from shapestream.engine.catalog.ids import checked_id
from shapestream.engine.catalog.templates import Measured, PopulationStore
from shapestream.engine.service.templates import TemplateService, picture_in
from shapestream.engine.templates import populations


class PopulationService(Populations):
    def __init__(self, database: Database, templates: TemplateService) -> None:
        self._store, self._templates = PopulationStore(database), templates

    def add(
        self,
        template: str,
        name: str,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        replace: bool = False,
    ) -> tuple[Status, PopulationEntry]:
        (key, _), name = self._templates.find(template), checked_id(name)
        measured = self._survey(key, picture, plane)
        status = self._store.put(key, name, measured, replace)
        return status, PopulationEntry(name, len(measured.table), measured.unit)

    def search(
        self,
        template: str,
        picture: FrameLike,
        comparison: Comparison | None = None,
        *,
        plane: Plane | None = None,
    ) -> Ranking:
        (key, entry), chosen = self._templates.find(template), comparison or Comparison()
        table, unit, thumbnail = self._survey(key, picture, plane)
        stored = self._store.tables(key, unit)
        centers, query, matches = populations.rank(table, stored, entry.parameters, chosen)
        if chosen.thumbnails:
            query = changed(query, thumbnail=thumbnail)
            matches = [changed(m, thumbnail=self._store.thumbnail(key, m.name)) for m in matches]
        return Ranking(query, tuple(matches), tuple(chosen.parameters), centers, unit)

    def remove(self, template: str, *names: str) -> Sequence[str]:
        key, _ = self._templates.find(template)
        found = self._store.remove(key, [checked_id(name) for name in names])
        return tuple(itertools.compress(names, found))

    def list(self, template: str) -> Sequence[PopulationEntry]:
        return self._store.entries(self._templates.find(template)[0])

    def _survey(self, key: str, picture: FrameLike, plane: Plane | None) -> Measured:
        return self._templates.workers.survey(key, picture_in(checked_frame(picture)), plane)
