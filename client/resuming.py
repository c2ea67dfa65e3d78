"""What a stream must remember, to go on over a new call where a broken one left off."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from shapestream.common.frames import Outgoing

T = TypeVar("T")
_FRAMES_REPLAYED = 4
_TRACKS_REMEMBERED = 4096


class Ledger(Generic[T]):
    """For a stream whose requests each get one reply, and are safe to repeat."""

    def __init__(self, *opening: object) -> None:
        self._opening = opening
        self._unanswered: deque[tuple[T, object]] = deque()
        self._send: Callable[[object], None] = lambda request: None
        self._closed = False
        self.answered = 0
        """How many requests have had their last reply."""

    @property
    def settled(self) -> bool:
        return not self._unanswered

    def connect(self, send: Callable[[object], None]) -> None:
        """Begin a call. `send` queues a request for it, or None to close it."""
        self._send = send
        for request in (*self._opening, *self._rewind(), *(r for _, r in self._unanswered)):
            send(request)
        if self._closed:
            send(None)

    def add(self, sent: T, request: object) -> None:
        self._unanswered.append((sent, request))
        self._send(request)

    def close(self) -> None:
        self._closed = True
        self._send(None)

    def take(self, reply: Any) -> T | None:
        """What a reply answers; None if that was passed on before."""
        self.answered += 1
        return self._unanswered.popleft()[0]

    def _rewind(self) -> Sequence[object]:
        """Answered requests that a new call must be sent again."""
        return ()


class CensusLedger(Ledger[Outgoing]):
    def take(self, reply: Any) -> Outgoing | None:
        reply.frame = self.answered  # each call counts from 0
        return super().take(reply)


class ResultLedger(Ledger[Outgoing]):
    """A new call starts with no memory. So it is sent the open frame's earlier batches and, with
    tracking, the last few frames. Their results tell which new track is which old one.
    """

    def __init__(self, options: object, track: bool) -> None:
        super().__init__(options)
        self._frames = 0
        self._open: list[tuple[Outgoing, object, Any]] = []
        self._recent: deque[list[tuple[Outgoing, object, Any]]]
        self._recent = deque(maxlen=_FRAMES_REPLAYED if track else 0)
        self._replayed: deque[tuple[Outgoing, object, Any]] = deque()
        self._tracks = _Tracks()

    def take(self, reply: Any) -> Outgoing | None:
        if self._replayed:
            if self._replayed[0][0].ends_with(reply):
                self._tracks.match(reply.objects, self._replayed.popleft()[2].objects)
            return None
        (sent, request), reply.frame = self._unanswered[0], self._frames
        self._tracks.rename(reply.objects)
        if sent.ends_with(reply):
            super().take(reply)
            self._open.append((sent, request, reply))
        if reply.final:
            self._recent.append(self._open)
            self._frames, self._open = self._frames + 1, []
        return sent

    def _rewind(self) -> Sequence[object]:
        self._replayed = deque(each for frame in (*self._recent, self._open) for each in frame)
        self._tracks.restart()
        return [request for _, request, _ in self._replayed]


class _Tracks:
    """Keeps track ids going across calls, and each object counted once."""

    def __init__(self) -> None:
        self._highest = self._offset = 0
        self._old_ids: dict[int, int] = {}
        self._counted: dict[int, None] = {}
        self._owed: set[int] = set()  # counted in a replayed frame, which the caller never sees

    def restart(self) -> None:
        self._offset, self._old_ids, self._owed = self._highest, {}, set()

    def match(self, again: Sequence[Any], before: Sequence[Any]) -> None:
        """Takes two answers to one frame."""
        for new in (each for each in again if each.HasField("track")):
            if new.counted:
                self._owed.add(new.track)
            old = min(before, key=lambda each: math.dist(each.center, new.center), default=None)
            xs = new.outline.xy[::2]
            if old and xs and math.dist(old.center, new.center) < (max(xs) - min(xs)) / 4:
                self._old_ids = {n: o for n, o in self._old_ids.items() if o != old.track}
                self._old_ids[new.track] = old.track

    def rename(self, objects: Sequence[Any]) -> None:
        for found in (each for each in objects if each.HasField("track")):
            if found.id and found.track in self._owed:
                self._owed.remove(found.track)
                found.counted = True
            found.track = self._old_ids.get(found.track, found.track + self._offset)
            self._highest = max(self._highest, found.track)
            if found.track in self._counted:
                found.counted = False
                del self._counted[found.track]  # so that those in view are forgotten last
            elif not found.counted:
                continue
            self._counted[found.track] = None
            if len(self._counted) > _TRACKS_REMEMBERED:
                del self._counted[next(iter(self._counted))]
