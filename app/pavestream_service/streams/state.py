"""What a stream's records add up to. It depends on them alone, so a replay gives it again, bit for bit."""

import zlib
from typing import Any, Self

import msgspec

from pavestream import DensityStream, FormatError
from pavestream_service.errors import ConflictError
from pavestream_service.log.records import BatchId, Configure, Delete, Expire, Merge, Points, Record, batch_of, unpack
from pavestream_service.streams.receipts import Numbers, Receipt, Receipts

# A snapshot is this, the CRC-32 of the rest, and `_Saved`. One of version 1 is `_Saved` alone.
_VERSION_2 = b"\xc1\x02"  # MessagePack never begins so


class _Saved(msgspec.Struct):
    summary: bytes
    batches: list[tuple[BatchId, tuple[int, Receipt]]]
    producers: list[tuple[str, Numbers]] = []


class State:
    """One writer at a time. A record that is refused changes nothing."""

    def __init__(self) -> None:
        self.summary: DensityStream | None = None  # None while the stream does not exist
        self.receipts = Receipts()

    @property
    def nbytes(self) -> int:
        summary = self.summary
        return 0 if summary is None else summary.nbytes + self.receipts.nbytes

    @property
    def expired(self) -> int:
        return 0 if self.summary is None else self.summary.expired

    def apply(self, record: Record) -> Receipt:
        batch_id = record.header.batch_id
        if batch_id is None:
            return self._change(record)
        checksum, total = zlib.crc32(record.payload), 0 if self.summary is None else self.summary.count
        if (receipt := self.receipts.find(batch_id, checksum, total)) is None:
            receipt = self._change(record)
            self.receipts.keep(batch_id, checksum, receipt)
        return receipt

    def to_bytes(self) -> bytes | None:
        if self.summary is None:
            return None
        saved = msgspec.msgpack.encode(_Saved(self.summary.to_bytes(), *self.receipts.items()))
        return _VERSION_2 + _checksum(saved) + saved

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self:
        state = cls()
        if data is None:
            return state
        body = memoryview(data)
        if data.startswith(_VERSION_2):
            body = body[6:]
            if data[2:6] != _checksum(body):
                raise FormatError("its checksum is wrong")
        saved = msgspec.msgpack.decode(body, type=_Saved)
        state.summary = DensityStream.from_bytes(saved.summary)
        state.receipts = Receipts(saved.batches, saved.producers)
        return state

    def _change(self, record: Record) -> Receipt:
        match record.header.change:
            case Points() as change:
                summary = self.summary or DensityStream()
                if record.checked and record.checked[0] == summary.schema:
                    batch = record.checked[1]
                else:
                    batch = batch_of(unpack(change, record.payload), summary.schema)
                result = summary.update(batch, arrival=record.header.arrival)
                self.summary = summary
                timing = tuple(result.timing.values()) if summary.bucket or summary.half_life else None
                return Receipt(result.accepted, result.skipped, result.outside, summary.count, timing)
            case Merge():
                other = DensityStream.from_bytes(bytes(record.payload))
                if self.summary is None:
                    self.summary = other
                else:
                    self.summary.merge(other, arrival=record.header.arrival)
                return Receipt(other.count, 0, other.outside, self.summary.count)
            case Configure(settings):
                self.summary = _configured(self.summary, settings)
                return Receipt(total=self.summary.count)
            case Expire():
                if self.summary is not None:
                    self.summary.expire(record.header.arrival)
                return Receipt()
            case Delete():
                self.summary = None
                self.receipts = Receipts()
                return Receipt()


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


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
