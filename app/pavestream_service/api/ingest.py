"""Points in, by POST and by WebSocket."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress

import msgspec
from fastapi import Request, Response, WebSocket, WebSocketDisconnect
from starlette.requests import HTTPConnection

from pavestream_service.api import problems, requests
from pavestream_service.api.models import Acknowledgement, acknowledge, reply
from pavestream_service.api.requests import BATCH_ID, COLUMNS, ROWS, WEIGHTS, takes
from pavestream_service.formats import media
from pavestream_service.log.records import Record
from pavestream_service.names import check_name
from pavestream_service.settings import MIB
from pavestream_service.streams import changes
from pavestream_service.streams.state import Receipt

router = requests.router("ingest")

# A connection is read no further while this much of it awaits an acknowledgement.
WINDOW_FRAMES = 256
WINDOW_BYTES = 32 * MIB

_Names = tuple[str, ...]


@router.post(
    "/{name}/points",
    response_model=Acknowledgement,
    openapi_extra=takes(COLUMNS, WEIGHTS, BATCH_ID, body=ROWS),
)
async def add_points(request: Request) -> Response:
    """Add a batch, creating the stream on first use. The answer comes once the batch is on disk.

    A WebSocket at `/v1/streams/{name}/ws` takes the same JSON as text frames, and npy as binary frames.
    """
    media_type, batch_id = requests.media_type(request), requests.batch_id(request)
    receipt, columns, ignored = await _submit(request, await request.body(), media_type, batch_id)
    answer = acknowledge(await receipt)
    if columns or ignored:
        answer["columns"], answer["ignored"] = list(columns), list(ignored)
    return reply(answer)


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
                receipt, _, _ = await _submit(socket, body, media_type)
            except problems.REFUSALS as error:
                receipt = asyncio.get_running_loop().create_future()
                receipt.set_exception(error)
            await window.add(receipt, len(body))
    finally:
        window.close()
        await answering


async def _submit(
    connection: HTTPConnection, body: bytes, media_type: str, batch_id: str | None = None
) -> tuple[asyncio.Future[Receipt], _Names, _Names]:
    """Decode a batch and queue it. Also returns the columns that were read, and the others."""
    registry = requests.registry(connection)
    with registry.writing(requests.stream_name(connection)) as stream:
        schema = stream.schema

        def prepare() -> tuple[Record, _Names, _Names]:
            table = media.decode(body, media_type, requests.selection(connection, schema))
            return changes.points(table, schema, batch_id), table.columns or (), table.ignored

        quick = media.is_quick(body, media_type)
        record, columns, ignored = await registry.workers.decode.run(prepare, quick=quick)
        return stream.submit(record), columns, ignored


class _Window:
    """The frames of one connection that await an answer."""

    def __init__(self) -> None:
        self._frames: asyncio.Queue[tuple[Awaitable[Receipt], int] | None] = asyncio.Queue()
        self._bytes = 0
        self._room = asyncio.Event()

    async def add(self, receipt: Awaitable[Receipt], size: int) -> None:
        """Returns once there is room for another frame."""
        size = max(size, WINDOW_BYTES // WINDOW_FRAMES)
        self._frames.put_nowait((receipt, size))
        self._bytes += size
        while self._bytes >= WINDOW_BYTES:
            self._room.clear()
            await self._room.wait()

    def close(self) -> None:
        self._frames.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[Awaitable[Receipt]]:
        """Each frame's receipt. Its room is given back when the next is asked for."""
        while frame := await self._frames.get():
            yield frame[0]
            self._bytes -= frame[1]
            self._room.set()


async def _answer_frames(socket: WebSocket, window: _Window) -> None:
    frame = 0
    async for receipt in window:
        frame += 1
        try:
            answer = {"frame": frame, **acknowledge(await receipt)}
        except Exception as error:
            answer = {"frame": frame, "error": problems.problem(error)}
        with suppress(WebSocketDisconnect, RuntimeError):  # the peer has left; its frames still count
            await socket.send_text(msgspec.json.encode(answer).decode())
