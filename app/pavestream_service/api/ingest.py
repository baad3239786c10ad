"""Points in, by POST and by WebSocket."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from fastapi import Request, Response, WebSocket, WebSocketDisconnect
from starlette.requests import HTTPConnection

from pavestream import DensityStream
from pavestream_service.api import problems, requests
from pavestream_service.api.models import Acknowledgement, acknowledge, reply
from pavestream_service.api.requests import BATCH_ID, COLUMNS, ROWS, SCORE, WEIGHTS, takes
from pavestream_service.errors import TooLargeError
from pavestream_service.formats import media
from pavestream_service.formats.table import Table
from pavestream_service.log.records import Record
from pavestream_service.names import check_name
from pavestream_service.settings import MAX_DENSITY_POINTS, MIB
from pavestream_service.streams import changes
from pavestream_service.streams.state import Receipt

router = requests.router("ingest")

# A connection is read no further while this much of it awaits an acknowledgement.
WINDOW_FRAMES = 256
WINDOW_BYTES = 32 * MIB


class _Submitted(NamedTuple):
    receipt: asyncio.Future[Receipt]
    columns: tuple[str, ...] = ()  # that were read
    ignored: tuple[str, ...] = ()
    scores: list[float | None] | None = None

    async def answer(self) -> Acknowledgement:
        answer = acknowledge(await self.receipt)
        if self.columns or self.ignored:
            answer["columns"], answer["ignored"] = list(self.columns), list(self.ignored)
        if self.scores is not None:
            answer["score"] = self.scores
        return answer


@router.post(
    "/{name}/points",
    response_model=Acknowledgement,
    openapi_extra=takes(COLUMNS, WEIGHTS, SCORE, BATCH_ID, body=ROWS),
)
async def add_points(request: Request) -> Response:
    """Add a batch, creating the stream on first use. The answer comes once the batch is on disk.

    A WebSocket at `/v1/streams/{name}/ws` takes the same JSON as text frames, and npy as binary frames.
    """
    media_type, batch_id = requests.media_type(request), requests.batch_id(request)
    return reply(await (await _submit(request, await request.body(), media_type, batch_id)).answer())


@router.websocket("/{name}/ws")
async def add_frames(socket: WebSocket) -> None:
    """Each frame is a batch and gets one answer, in order. Reading runs ahead of storing."""
    try:
        check_name(requests.stream_name(socket))
    except problems.REFUSALS as error:
        return await socket.send_denial_response(problems.response(error))
    await socket.accept()
    window = _Window()
    answering = asyncio.create_task(_answer_frames(socket, window))
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            text = message.get("text")
            body, media_type = (message["bytes"], media.NPY) if text is None else (text.encode(), media.JSON)
            try:
                frame = (await _submit(socket, body, media_type))._replace(columns=(), ignored=())
            except problems.REFUSALS as error:
                frame = _Submitted(asyncio.get_running_loop().create_future())
                frame.receipt.set_exception(error)
            await window.add(frame, len(body))
            if frame.scores is not None:  # the next frame is to be scored against this one too
                await asyncio.wait([frame.receipt])
    finally:
        window.close()
        await answering


async def _submit(connection: HTTPConnection, body: bytes, media_type: str, batch_id: str | None = None) -> _Submitted:
    """Decode a batch, score it if that is asked for, and queue it."""
    registry, score = requests.registry(connection), requests.flag(connection, "score")
    with registry.writing(requests.stream_name(connection)) as stream:
        schema = stream.schema
        scorer = (stream.summary if stream.exists else DensityStream()) if score else None

        def prepare() -> tuple[Record, Table, list[float | None] | None]:
            table = media.decode(body, media_type, requests.selection(connection, schema))
            record, batch = changes.points(table, schema, batch_id)
            if scorer and len(table.points) > MAX_DENSITY_POINTS:
                raise TooLargeError(f"At most {MAX_DENSITY_POINTS:,} rows can be scored at a time.")
            return record, table, scorer.score_batch(batch).tolist() if scorer else None

        quick = not score and media.is_quick(body, media_type)
        record, table, scores = await registry.workers.decode.run(prepare, quick=quick)
        return _Submitted(stream.submit(record), table.columns or (), table.ignored, scores)


class _Window:
    """The frames of one connection that await an answer."""

    def __init__(self) -> None:
        self._frames: asyncio.Queue[tuple[_Submitted, int] | None] = asyncio.Queue()
        self._bytes = 0
        self._room = asyncio.Event()

    async def add(self, frame: _Submitted, size: int) -> None:
        """Returns once there is room for another frame."""
        size = max(size, WINDOW_BYTES // WINDOW_FRAMES)
        self._frames.put_nowait((frame, size))
        self._bytes += size
        while self._bytes >= WINDOW_BYTES:
            self._room.clear()
            await self._room.wait()

    def close(self) -> None:
        self._frames.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[_Submitted]:
        """Each frame. Its room is given back when the next is asked for."""
        while frame := await self._frames.get():
            yield frame[0]
            self._bytes -= frame[1]
            self._room.set()


async def _answer_frames(socket: WebSocket, window: _Window) -> None:
    frame = 0
    async for submitted in window:
        frame += 1
        try:
            answer = {"frame": frame, **await submitted.answer()}
        except Exception as error:
            answer = {"frame": frame, "error": problems.problem(error)}
        with suppress(WebSocketDisconnect, RuntimeError):  # the peer has left; its frames still count
            await socket.send_text(msgspec.json.encode(answer).decode())
