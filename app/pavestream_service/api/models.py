"""The shapes of requests and replies.

Replies are typed dictionaries: pydantic documents them, the tests hold replies to that description, and msgspec
writes them, with `null` for a number that is not finite.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any, NotRequired

import msgspec
import numpy as np
from fastapi import Response
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from pavestream import Schema
from pavestream_service.formats import npy
from pavestream_service.formats.media import JSON, NPY
from pavestream_service.streams.receipts import Receipt

_Number = float | None
_Count = Annotated[int, Field(description="The points that the answer stands on.", examples=[5000])]
_Columns = Annotated[list[str] | None, Field(description="The stream's columns.", examples=[["x", "y"]])]
_LogDensity = Annotated[
    list[_Number], Field(description="Natural logarithms; null outside declared bounds.", examples=[[-1.84]])
]
_Relevant = Annotated[list[str] | list[int], Field(description="Names, or else positions from 0.", examples=[["x"]])]
_Path = Annotated[list[list[_Number]], Field(description="The bandwidths at the start, and after each step.")]
_VALUES_AT_ONCE, _ITEMS_AT_ONCE = 4096, 64


def reply(body: object, status: int = 200, media_type: str = JSON) -> Response:
    return Response(msgspec.json.encode(body), status, media_type=media_type)


def written(array: NDArray[Any]) -> Any:
    """An array as `reply` takes it. A large one is written as JSON in pieces, between which other threads can run."""
    if array.size <= _VALUES_AT_ONCE:
        return array.tolist()
    rows = max(_VALUES_AT_ONCE // array[:1].size, 1)
    return _joined(array[at : at + rows].tolist() for at in range(0, len(array), rows))


def written_items(items: Iterable[object]) -> msgspec.Raw:
    """The same for a list of objects, which are let go as they are written, so the collector has none to go through."""
    left = iter(items)
    return _joined(iter(lambda: list(islice(left, _ITEMS_AT_ONCE)), []))


def _joined(pieces: Iterable[list[Any]]) -> msgspec.Raw:
    text = [part for piece in pieces for part in (b",", msgspec.json.encode(piece)[1:-1])]
    return msgspec.Raw(b"".join([b"[", *text[1:], b"]"]))  # a large join lets go of the GIL


def reply_npy(values: NDArray[np.float64]) -> Response:
    return Response(npy.encode(values), media_type=NPY)


class StreamSettings(BaseModel):
    """Every setting is optional."""

    model_config = ConfigDict(extra="forbid", strict=True)

    columns: list[str] | None = Field(None, description="Names, by which columns are matched.")
    bounds: list[tuple[_Number, _Number] | None] | None = Field(
        None, description="[low, high] for each column, with null for an open side."
    )
    units: float | list[float] | None = Field(None, description="By default they follow the data.")
    memory: int | None = Field(None, description="The budget in bytes; 64 MiB by default.")
    seed: int | None = Field(None, lt=2**64, description="For the sample; 0 by default.")
    bucket: float | str | None = Field(None, description="Keep time in buckets this long: seconds, or such as `1m`.")
    retention: float | str | None = Field(None, description="Drop buckets once they are this old.")
    half_life: float | str | None = Field(None, description="Halve a point's weight each time that this has passed.")


class Problem(TypedDict):
    title: Annotated[str, Field(examples=["Unprocessable Entity"])]
    status: Annotated[int, Field(examples=[422])]
    detail: Annotated[str, Field(examples=["Row 1 has 3 values, but row 0 has 2."])]


class Health(TypedDict):
    status: Annotated[str, Field(examples=["ok"])]


class Listed(TypedDict):
    name: Annotated[str, Field(examples=["flights"])]
    count: Annotated[int, Field(description="Points accepted.", examples=[5000])]
    columns: _Columns
    dim: Annotated[int | None, Field(description="The number of columns.", examples=[2])]
    nbytes: Annotated[int, Field(description="Memory in use.")]


class Entry(Listed):
    rate: Annotated[float, Field(description="Points accepted a second, over the last ten seconds.")]
    bucket: Annotated[_Number, Field(description="In seconds, if the stream keeps time.")]


class Listing(TypedDict):
    streams: list[Entry]


class Description(Listed):
    weight: float
    outside: Annotated[int, Field(description="Points outside the declared bounds.")]
    mean: list[_Number] | None
    covariance: Annotated[list[list[_Number]] | None, Field(description="Divided by the weight.")]
    bounds: list[Annotated[list[_Number], Field(min_length=2, max_length=2)]] | None
    units: float | tuple[float, ...] | None
    memory: Annotated[int, Field(description="The budget in bytes.")]
    seed: int
    bucket: NotRequired[Annotated[_Number, Field(description="Seconds. This and the rest need a stream with time.")]]
    retention: NotRequired[_Number]
    half_life: NotRequired[_Number]
    clock: NotRequired[Annotated[_Number, Field(description="The newest time that the stream trusts.")]]
    expired: NotRequired[Annotated[int, Field(description="Points that have been older than the retention.")]]
    start: NotRequired[Annotated[_Number, Field(description="Of the time that the totals really cover.")]]
    end: NotRequired[_Number]


class Acknowledgement(TypedDict):
    accepted: Annotated[int, Field(examples=[2])]
    skipped: Annotated[int, Field(description="Rows with a missing or infinite value, or a weight of 0.")]
    outside: Annotated[int, Field(description="Accepted rows that lie outside the declared bounds.")]
    count: Annotated[int, Field(description="The stream's total with this batch.", examples=[5000])]
    late: NotRequired[Annotated[int, Field(description="Accepted rows that went to a bucket before the newest.")]]
    ahead: NotRequired[Annotated[int, Field(description="Accepted rows too far ahead to move the stream's clock.")]]
    expired: NotRequired[Annotated[int, Field(description="Rows left out for being older than the retention.")]]
    mistimed: NotRequired[Annotated[int, Field(description="Skipped rows whose time cannot be epoch seconds.")]]
    columns: NotRequired[Annotated[list[str], Field(description="The named columns that were read.")]]
    ignored: NotRequired[Annotated[list[str], Field(description="The other columns of the body.")]]
    score: NotRequired[
        Annotated[list[_Number], Field(description="Of each row; null if it was skipped, or the stream was empty.")]
    ]


class Basis(TypedDict):
    """What an answer stands on."""

    count: _Count
    start: NotRequired[Annotated[float, Field(description="Of the time really covered, on a stream with buckets.")]]
    end: NotRequired[Annotated[float, Field(description="Both are epoch seconds.")]]


class Densities(Basis):
    density: Annotated[list[_Number], Field(description="null where it overflows.", examples=[[0.159]])]
    log_density: _LogDensity


class Anomalies(Basis):
    score: Annotated[
        list[float], Field(description="The share of the stream that is less unusual.", examples=[[0.999]])
    ]
    shares: NotRequired[Annotated[list[list[float]], Field(description="Of each column in each point's strangeness.")]]
    columns: NotRequired[_Columns]


class Rodeos(Basis):
    """The rodeo at points: one entry for each."""

    bandwidths: Annotated[list[list[_Number]], Field(description="In data units.", examples=[[[0.2, 3.1]]])]
    relevant: Annotated[list[list[bool]], Field(examples=[[[True, False]]])]
    relevant_columns: list[_Relevant]
    log_density: _LogDensity
    effective_size: Annotated[list[_Number], Field(description="Sample points under the final kernel.")]
    outside: list[bool]
    point_mass: list[bool]
    uncertain: list[bool]
    paths: NotRequired[list[_Path]]
    columns: _Columns


class GlobalRodeo(Basis):
    """The rodeo without points."""

    bandwidths: Annotated[list[_Number], Field(description="In data units.", examples=[[0.2, 3.1]])]
    relevant: Annotated[list[bool], Field(examples=[[True, False]])]
    relevant_columns: _Relevant
    effective_size: _Number
    uncertain: bool
    path: NotRequired[_Path]
    columns: _Columns


def column_names(schema: Schema) -> list[str] | None:
    return None if schema.columns is None else list(schema.columns)


def acknowledge(receipt: Receipt) -> Acknowledgement:
    answer = Acknowledgement(
        accepted=receipt.accepted, skipped=receipt.skipped, outside=receipt.outside, count=receipt.total
    )
    if receipt.timing:
        answer["late"], answer["ahead"], answer["expired"], answer["mistimed"] = receipt.timing
    return answer
