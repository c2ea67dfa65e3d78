"""The page's calls on templates and populations."""

import base64
import csv
import io

from aiohttp import web

from shapestream.common.errors import BadInput
from shapestream.common.forms import CSV_ENCODING, CensusTable, Fields
from shapestream.common.populations import Comparison, Population
from shapestream.common.templates import DetectOptions
from shapestream.engine.service.templates import DetectSession
from shapestream.server.page.calls import Call


def templates(call: Call) -> list[Fields]:
    return [vars(entry) for entry in call.service.templates.list()]


def spreadsheet(call: Call) -> web.Response:
    """One picture's objects, as `detect --csv` writes them."""
    service, name = call.service.templates, call.text("template")
    census = DetectSession(service, DetectOptions((name,))).detect(call.body, 0)
    if census.error:
        raise BadInput(census.error)
    table, text = CensusTable(service.find(name)[1].parameters, in_mm=False), io.StringIO()
    csv.writer(text).writerows([table.header, *table.rows(call.text("source"), 0, census)])
    return web.Response(body=text.getvalue().encode(CSV_ENCODING), content_type="text/csv")


def add_population(call: Call) -> Fields:
    add = call.service.populations.add
    status, entry = add(call.text("template"), call.text("name"), call.body)
    return {"status": status, **vars(entry)}


def search_populations(call: Call) -> Fields:
    search = call.service.populations.search
    ranking = search(call.text("template"), call.body, Comparison(thumbnails=True))
    return {
        "parameters": ranking.parameters,
        "query": _population(ranking.query),
        "matches": [_population(match) for match in ranking.matches],
    }


def _population(population: Population) -> Fields:
    return vars(population) | {
        "histograms": population.histograms.tolist(),
        "thumbnail": base64.b64encode(population.thumbnail).decode(),
    }
