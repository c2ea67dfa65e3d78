"""Templates and populations, for blocking code: `Client.templates` and `Client.populations`."""

from collections.abc import Iterator, Sequence

from shapestream.client.channel import Channel
from shapestream.client.connection import detect_request
from shapestream.client.resuming import CensusLedger
from shapestream.common.catalog import Status
from shapestream.common.detector import Templates
from shapestream.common.frames import FrameLike, Outgoing
from shapestream.common.lessons import Course, Progress
from shapestream.common.plane import Plane
from shapestream.common.populations import Comparison, PopulationEntry, Populations, Ranking
from shapestream.common.templates import Census, DetectOptions, TemplateEntry
from shapestream.protos import template_wire as wire
from shapestream.protos import templates_pb2 as pb
from shapestream.protos import templates_pb2_grpc as rpc


class RemoteTemplates(Templates):
    def __init__(self, channel: Channel) -> None:
        self._channel, self._stub = channel, rpc.TemplatesStub(channel.grpc)

    def study(self, course: Course) -> Iterator[Progress | TemplateEntry]:
        return map(
            wire.decode_step,
            self._channel.upload(self._stub.Learn, lambda: wire.encode_course(course)),
        )

    def remove(self, *names: str) -> Sequence[str]:
        request = pb.RemoveTemplatesRequest(names=names)
        return tuple(self._channel.call(self._stub.RemoveTemplates, request).names)

    def list(self) -> Sequence[TemplateEntry]:
        reply = self._channel.call(self._stub.ListTemplates, pb.ListTemplatesRequest())
        return [wire.decode_template(entry) for entry in reply.entries]

    def _stream(
        self, options: DetectOptions, outgoing: Iterator[Outgoing], window: int
    ) -> Iterator[tuple[Outgoing, Census]]:
        requests = ((sent, detect_request(sent)) for sent in outgoing)
        ledger = CensusLedger(wire.encode_detect_options(options))
        replies = self._channel.exchange(self._stub.Detect, requests, window, ledger)
        return ((sent, wire.decode_census(reply)) for sent, reply in replies)


class RemotePopulations(Populations):
    def __init__(self, channel: Channel) -> None:
        self._call, self._stub = channel.call, rpc.PopulationsStub(channel.grpc)

    def add(
        self,
        template: str,
        name: str,
        picture: FrameLike,
        *,
        plane: Plane | None = None,
        replace: bool = False,
    ) -> tuple[Status, PopulationEntry]:
        request = wire.encode_addition(template, name, picture, plane, replace)
        return wire.decode_added(self._call(self._stub.AddPopulation, request))

    def search(
        self,
        template: str,
        picture: FrameLike,
        comparison: Comparison | None = None,
        *,
        plane: Plane | None = None,
    ) -> Ranking:
        request = wire.encode_search(template, picture, comparison, plane)
        return wire.decode_ranking(self._call(self._stub.SearchPopulations, request))

    def remove(self, template: str, *names: str) -> Sequence[str]:
        request = pb.RemovePopulationsRequest(template=template, names=names)
        return tuple(self._call(self._stub.RemovePopulations, request).names)

    def list(self, template: str) -> Sequence[PopulationEntry]:
        reply = self._call(self._stub.ListPopulations, pb.ListPopulationsRequest(template=template))
        return [wire.decode_population_entry(entry) for entry in reply.entries]
