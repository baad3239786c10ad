"""The kinds of record, and their form as bytes.

A record is a short MessagePack header and a payload, so that bulk data are never parsed or escaped. A change
to either needs a new `FORMAT_VERSION`.
"""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np

from pavestream import Batch, Schema
from pavestream_service.formats.table import Table

FORMAT_VERSION = 2

BatchId = str | tuple[str, int]  # an idempotency key, or a producer and its number for the batch
Payload = bytes | memoryview

_FLOAT = np.dtype("<f8")


class Points(msgspec.Struct, frozen=True, tag="points"):
    """A batch as it was decoded, missing values included. The payload is its rows, their times, their weights."""

    shape: tuple[int, ...]
    columns: tuple[str, ...] | None
    timed: bool = False  # rows without times of their own have that of their arrival


class Configure(msgspec.Struct, frozen=True, tag="configure"):
    """The arguments of `DensityStream` that the user gave."""

    settings: dict[str, object]


class Merge(msgspec.Struct, frozen=True, tag="merge"):
    """The payload is a serialised summary."""


class Expire(msgspec.Struct, frozen=True, tag="expire"):
    """A quiet stream drops what has passed its retention by this record's arrival."""


class Delete(msgspec.Struct, frozen=True, tag="delete"):
    """The stream ends here. Later records begin a new one."""


class Header(msgspec.Struct, frozen=True):
    change: Points | Configure | Merge | Expire | Delete
    arrival: float  # epoch seconds; replay never reads the clock
    batch_id: BatchId | None = None  # of records with one id, only the first takes effect


_HEADER = msgspec.msgpack.Decoder(Header)


@dataclass(frozen=True, slots=True)
class Record:
    header: Header
    payload: Payload = b""
    # Not stored: a schema and what it made of these points, which spares the server that took them a second check.
    checked: tuple[Schema, Batch] | None = field(default=None, compare=False, repr=False)

    def encoded_header(self) -> bytes:
        return msgspec.msgpack.encode(self.header)

    @classmethod
    def decode(cls, header: bytes, payload: bytes) -> "Record":
        return cls(_HEADER.decode(header), payload)


def pack(table: Table) -> tuple[Points, Payload]:
    arrays = (array for array in (table.points, table.times, table.weights) if array is not None)
    parts = [np.ascontiguousarray(array, _FLOAT).ravel().view(np.uint8).data for array in arrays]
    payload = parts[0] if len(parts) == 1 else b"".join(parts)
    return Points(table.points.shape, table.columns, table.times is not None), payload


def unpack(change: Points, payload: Payload) -> Table:
    values = np.frombuffer(payload, _FLOAT)
    size = math.prod(change.shape)
    points, rest = values[:size].reshape(change.shape), values[size:]
    times, weights = (rest[: len(points)], rest[len(points) :]) if change.timed else (None, rest)
    return Table(points, change.columns, weights if len(weights) else None, times=times)


def batch_of(table: Table, schema: Schema) -> Batch:
    return schema.batch(table.points, table.weights, table.columns, table.times)
