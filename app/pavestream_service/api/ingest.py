"""Points in, by POST."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from fastapi import Request, Response
from starlette.requests import HTTPConnection

from pavestream import DensityStream
from pavestream_service.api import requests
from pavestream_service.api.models import Acknowledgement, acknowledge, reply, written
from pavestream_service.api.openapi import BATCH_ID, COLUMNS, ROWS, SCORE, TIME, WEIGHTS, takes
from pavestream_service.errors import TooLargeError
from pavestream_service.formats import media
from pavestream_service.formats.table import Table
from pavestream_service.formats.times import may_be_days
from pavestream_service.log.records import BatchId, Record
from pavestream_service.settings import MAX_DENSITY_POINTS
from pavestream_service.streams import changes
from pavestream_service.streams.receipts import Receipt

router = requests.router("ingest")


class Submitted(NamedTuple):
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
    openapi_extra=takes(COLUMNS, WEIGHTS, TIME, SCORE, BATCH_ID, body=ROWS),
)
async def add_points(request: Request) -> Response:
    """Add a batch, creating the stream on first use. The answer comes once the batch is on disk.

    A WebSocket at `/v1/streams/{name}/ws` takes the same JSON as text frames, and npy as binary frames.
    """
    media_type, batch_id = requests.media_type(request), requests.batch_id(request)
    answer = await (await submit(request, await request.body(), media_type, batch_id)).answer()
    requests.caller(request).has_written()
    return reply(answer)


async def submit(
    connection: HTTPConnection, body: bytes, media_type: str, batch_id: BatchId | None = None
) -> Submitted:
    """Decode a batch, score it if that is asked for, and queue it."""
    registry, score = requests.registry(connection), requests.flag(connection, "score")
    with registry.writing(requests.stream_name(connection)) as stream:
        schema = stream.schema
        scorer = (stream.summary if stream.exists else DensityStream()) if score else None

        def prepare() -> tuple[Record, Table, list[float | None] | None]:
            selection = requests.selection(connection, schema)
            keeps_time = selection.time and stream.exists and (stream.summary.bucket or stream.summary.half_life)
            if keeps_time:
                selection = replace(selection, may_be_days=may_be_days(stream.summary.clock))
            table = media.decode(body, media_type, selection)
            if selection.time and not keeps_time:
                table = replace(table, ignored=(*table.ignored, selection.time))
            record, batch = changes.points(table, schema, batch_id)
            if scorer and len(table.points) > MAX_DENSITY_POINTS:
                raise TooLargeError(f"At most {MAX_DENSITY_POINTS:,} rows can be scored at a time.")
            return record, table, written(scorer.score_batch(batch)) if scorer else None

        quick = not score and media.is_quick(body, media_type)
        record, table, scores = await registry.workers.decode.run(prepare, quick=quick)
        return Submitted(stream.submit(record), table.columns or (), table.ignored, scores)
