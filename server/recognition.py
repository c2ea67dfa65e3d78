"""The Recognize stream's messages, as work for a session."""

from collections.abc import AsyncIterator

from shapestream.common.errors import BadInput
from shapestream.common.frames import END_OF_FRAME
from shapestream.engine.service.service import Service
from shapestream.engine.service.session import Session
from shapestream.protos import shapestream_pb2 as pb
from shapestream.protos import wire
from shapestream.server.streams import Job
from shapestream.server.watching import Broadcast, Broadcasts


async def recognitions(
    service: Service, broadcasts: Broadcasts, requests: AsyncIterator[pb.RecognizeRequest]
) -> AsyncIterator[Job]:
    session = None
    with broadcasts.offering() as broadcast:
        async for request in requests:
            if session is None:
                session = Session(service, *wire.decode_recognize_options(request.options))
            elif request.HasField("options"):
                raise BadInput("options are allowed only as a stream's first message")
            if not request.HasField("options"):
                yield job_for(session, request.frame, broadcast)
        if session and session.open:
            yield job_for(session, wire.encode_frame(END_OF_FRAME), broadcast)


def job_for(session: Session, frame: pb.Frame, broadcast: Broadcast | None = None) -> Job:
    alone = session.stands_alone(frame.contours.more)
    try:
        decoded = wire.decode_frame(frame)
        results = session.recognize(decoded)
        if broadcast:
            results = broadcast.relayed(decoded, results)
    except BadInput as error:
        results = session.refuse(error, frame.contours.more)
    return Job(map(wire.encode_result, results), alone, frame.ByteSize(), frame.dropped)
