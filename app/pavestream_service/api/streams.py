"""Listing, configuring, describing, removing, exporting and merging streams."""

from typing import Any

from fastapi import Request, Response

from pavestream import DensityStream
from pavestream_service.api import requests, source
from pavestream_service.api.models import Acknowledgement, Description, Listing, StreamSettings, acknowledge, reply
from pavestream_service.api.openapi import BATCH_ID, BINARY, parameter, takes
from pavestream_service.formats import results
from pavestream_service.formats.media import BYTES, JSON
from pavestream_service.streams import changes
from pavestream_service.streams.stream import Stream

router = requests.router("streams")


_SETTINGS = {
    "schema": StreamSettings.model_json_schema(),
    "example": {"columns": ["x", "y"], "bounds": [[0, None], [None, None]]},
}
_MOMENTS = parameter("moments", "query", "`false` leaves out the mean and the covariance.", schema={"type": "boolean"})


@router.get("", response_model=Listing)
async def list_streams(request: Request) -> Response:
    """Every stream, in order of name."""
    return reply({"streams": [_entry(each) for each in requests.registry(request).all()]})


@router.put("/{name}", response_model=Description, openapi_extra=takes(body={JSON: _SETTINGS}, required=False))
async def configure(request: Request) -> Response:
    """Create a stream with settings. Once it has points, its settings can be repeated but not changed."""
    if body := await request.body():
        requests.media_type(request, [JSON])
    record = changes.configure(StreamSettings.model_validate_json(body or b"{}").model_dump(exclude_none=True))
    with requests.registry(request).writing(requests.stream_name(request)) as stream:
        await stream.submit(record)
    return await _describe(stream)


@router.get("/{name}", response_model=Description, openapi_extra=takes(*source.RANGE, _MOMENTS))
async def describe(request: Request) -> Response:
    """The exact totals of all acknowledged points, or of those in a range of time, and the settings."""
    moments = "moments" not in request.query_params or requests.flag(request, "moments")
    return await _describe(requests.stream(request), source.read_range(request), moments)


@router.delete("/{name}", status_code=204, openapi_extra=takes())
async def delete(request: Request) -> Response:
    """Remove a stream, with its settings and its idempotency keys."""
    await requests.stream(request).submit(changes.delete())
    return Response(status_code=204)


@router.get(
    "/{name}/snapshot",
    response_class=Response,
    responses={200: {"content": {BYTES: BINARY}}},
    openapi_extra=takes(),
)
async def snapshot(request: Request) -> Response:
    """The summary, for `DensityStream.from_bytes` or for `merge`. It holds a sample of raw points."""
    return Response(await requests.stream(request).read(DensityStream.to_bytes), media_type=BYTES)


@router.post("/{name}/merge", response_model=Acknowledgement, openapi_extra=takes(BATCH_ID, body={BYTES: BINARY}))
async def merge(request: Request) -> Response:
    """Add a summary from `snapshot` or `DensityStream.to_bytes`. A new stream becomes a copy of it."""
    requests.media_type(request, [BYTES])
    registry, batch_id, body = requests.registry(request), requests.batch_id(request), await request.body()
    with registry.writing(requests.stream_name(request)) as stream:
        record = await registry.workers.decode.run(lambda: changes.merge(body, batch_id))
        receipt = await stream.submit(record)
    requests.caller(request).has_written()
    return reply(acknowledge(receipt))


def _entry(stream: Stream) -> dict[str, Any]:
    listed = results.fields(stream.summary, "count", "columns", "dim", "nbytes", "bucket")
    return {"name": stream.name, **listed, "rate": stream.rate}


async def _describe(stream: Stream, during: source.Range = source.WHOLE, moments: bool = True) -> Response:
    return await stream.read(lambda whole: reply(results.description(stream.name, whole, during.of(whole), moments)))
