"""A stream on a server."""

import math
import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from pavestream.errors import InputError
from pavestream_service.client import batches
from pavestream_service.client.answers import Added, Answer
from pavestream_service.client.errors import ClientError, NoStreamError
from pavestream_service.client.feed import Feed
from pavestream_service.client.modes import Mode
from pavestream_service.client.session import as_json
from pavestream_service.client.verbs import reading, verb
from pavestream_service.client.view import RemoteView
from pavestream_service.formats.media import BYTES, JSON, NPY

if TYPE_CHECKING:
    from pavestream import DensityStream


class RemoteStream(RemoteView[Mode]):
    """It has the verbs of the library's `DensityStream`. The first update creates the stream."""

    @reading
    async def nbytes(self) -> int:
        return int((await self._described()).nbytes)

    @verb
    async def configure(self, /, **settings: Any) -> Answer:
        """Create the stream with the settings of `DensityStream`. Once it has points they can only be repeated."""
        return Answer.of(self._session.read(await self._request("PUT", "", {}, as_json(settings), JSON)))

    @verb
    async def update(self, points: Any, weights: Any = None, times: Any = None, *, score: bool = False) -> Added:
        """Add points: an (n, d) array, a list of rows, or a pandas, Polars or Arrow table, of any length.

        It returns once all are on the server's disk. However often a batch has to be sent, it counts once.
        """
        if isinstance(points, batches.Batch):
            parts, rows = iter([points]), points.rows
        else:
            batches.check(table := await batches.read_rows(points, weights, times, self._expected))
            parts, rows = batches.split(table), len(table.points)
        added, done, scores = Added(), 0, []
        for batch in parts:
            try:
                reply = await self._add("points", batch.body, NPY, batch.parameters | {"score": score or None})
            except ClientError as error:
                error.acknowledged = done
                if done:
                    error.add_note(f"The server acknowledged the first {done:,} of {rows:,} rows.")
                raise
            added.add(reply)
            done += batch.rows
            scores += reply.get("score", [])
        if score:
            added.scores = np.array(scores, dtype=float)
        return added

    def feed(self) -> Feed[Mode]:
        """Ingest by WebSocket, which does not wait for each batch. Use it in a `with` or `async with` block."""
        return Feed(self._session, self._path, self._expected)

    @verb
    async def merge(self, other: "DensityStream | RemoteStream[Mode] | bytes") -> Added:
        """Add all that another stream has seen: one of the library, its bytes, or one on any server."""
        if isinstance(other, RemoteStream):
            body = await other._to_bytes() if self._is_like(other) else None
        else:
            body = other if isinstance(other, bytes) else other.to_bytes() if hasattr(other, "update") else None
        if body is None:
            raise InputError(f"only a stream of the library or of a like client can be merged, not {other!r:.100}")
        return Added().add(await self._add("merge", body, BYTES, {}))

    @verb
    async def to_bytes(self) -> bytes:
        """The summary, as `DensityStream.to_bytes` writes it. It holds a sample of raw points, so needs a write key."""
        return await self._to_bytes()

    @verb
    async def snapshot(self) -> "DensityStream":
        """A copy of the stream in this process. This loads the library."""
        body = await self._to_bytes()
        from pavestream import DensityStream

        return DensityStream.from_bytes(body)

    @verb
    async def delete(self) -> None:
        await self._request("DELETE", "", {})

    def between(self, start: Any = None, end: Any = None) -> RemoteView[Mode]:
        """The points from `start` up to `end`, which are epoch seconds or dates, or None for an open side."""
        from pavestream.times import read_time

        during = {"start": read_time(-math.inf if start is None else start, "start")}
        return RemoteView(self._session, self.name, during | ({} if end is None else {"end": read_time(end, "end")}))

    def last(self, duration: float | str | timedelta) -> RemoteView[Mode]:
        """The newest buckets that add up to a duration such as "15m". The range moves on with the stream."""
        from pavestream.times import read_duration

        return RemoteView(self._session, self.name, {"last": read_duration(duration, "the duration")})

    @verb
    async def buckets(self) -> list[Answer]:
        """The `start`, `end` and `count` of each bucket that has points, oldest first."""
        return [Answer.of(each) for each in (await self._get("buckets"))["buckets"]]

    def _is_like(self, other: "RemoteStream[Any]") -> bool:
        return type(other._session.mode) is type(self._session.mode)

    async def _to_bytes(self) -> bytes:
        return (await self._request("GET", "snapshot", {})).content

    async def _add(self, route: str, body: bytes, kind: str, parameters: Mapping[str, Any]) -> Any:
        headers = {"Content-Type": kind, "Idempotency-Key": uuid.uuid4().hex}
        return self._session.read(
            await self._session.request("POST", f"{self._path}/{route}", parameters, body, headers)
        )

    async def _expected(self) -> Answer:
        try:
            return await self._described()
        except NoStreamError:
            return Answer(columns=None, dim=None)
