"""What a stream's records add up to. It depends on them alone, so a replay gives it again, bit for bit."""

import zlib
from collections import OrderedDict
from typing import Any, NamedTuple, Self

import msgspec

from pavestream import DensityStream
from pavestream_service.errors import BadInputError, ConflictError
from pavestream_service.log.records import Configure, Delete, Merge, Points, Record, unpack

REMEMBERED_BATCHES = 10_000


class Receipt(NamedTuple):
    """What one record did."""

    accepted: int = 0
    skipped: int = 0
    outside: int = 0
    total: int = 0  # the stream's count with this record


class _Saved(msgspec.Struct):
    summary: bytes
    batches: list[tuple[str, tuple[int, Receipt]]]


class State:
    """One writer at a time. A record that is refused changes nothing."""

    def __init__(self) -> None:
        self.summary: DensityStream | None = None  # None while the stream does not exist
        self._batches: OrderedDict[str, tuple[int, Receipt]] = OrderedDict()  # id: checksum and receipt

    def apply(self, record: Record) -> Receipt:
        batch_id = record.header.batch_id
        if batch_id is None:
            return self._change(record)
        checksum = zlib.crc32(record.payload)
        if batch_id not in self._batches:
            self._batches[batch_id] = checksum, self._change(record)
            if len(self._batches) > REMEMBERED_BATCHES:
                self._batches.popitem(last=False)
        first_checksum, receipt = self._batches[batch_id]
        if checksum != first_checksum:
            raise BadInputError(f"The Idempotency-Key {batch_id!r} has been used for other data.")
        return receipt

    def to_bytes(self) -> bytes | None:
        if self.summary is None:
            return None
        return msgspec.msgpack.encode(_Saved(self.summary.to_bytes(), list(self._batches.items())))

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self:
        state = cls()
        if data is not None:
            saved = msgspec.msgpack.decode(data, type=_Saved)
            state.summary = DensityStream.from_bytes(saved.summary)
            state._batches.update(saved.batches)
        return state

    def _change(self, record: Record) -> Receipt:
        match record.header.change:
            case Points() as change:
                table = unpack(change, record.payload)
                summary = self.summary or DensityStream()
                result = summary.update(summary.schema.batch(table.points, table.weights, table.columns))
                self.summary = summary
                return Receipt(result.accepted, result.skipped, result.outside, summary.count)
            case Merge():
                other = DensityStream.from_bytes(record.payload)
                if self.summary is None:
                    self.summary = other
                else:
                    self.summary.merge(other)
                return Receipt(other.count, 0, other.outside, self.summary.count)
            case Configure(settings):
                self.summary = _configured(self.summary, settings)
                return Receipt(total=self.summary.count)
            case Delete():
                self.summary = None
                self._batches.clear()
                return Receipt()


def _configured(current: DensityStream | None, settings: dict[str, Any]) -> DensityStream:
    """A new summary, or the current one if it has points and already has these settings."""
    wanted = DensityStream(**settings)
    if current is None or current.count == 0:
        return wanted
    for name in settings:
        has, wants = (getattr(each.schema if name == "bounds" else each, name) for each in (current, wanted))
        if has != wants:
            raise ConflictError(f"The stream has points, so its {name} cannot change. Delete it first.")
    return current
