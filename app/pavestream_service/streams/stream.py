"""One named stream, and the one way in which it changes: append to the log, apply, acknowledge."""

import asyncio
import functools
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

import msgspec

from pavestream import DensityStream, Estimate, FormatError, InputError, Schema
from pavestream_service.errors import NotFoundError, ServiceError, StoreError
from pavestream_service.log.interface import Log
from pavestream_service.log.records import Record
from pavestream_service.settings import MIB
from pavestream_service.streams.activity import Activity
from pavestream_service.streams.estimates import Estimates
from pavestream_service.streams.state import Receipt, State
from pavestream_service.streams.workers import Workers

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

# A snapshot replaces the records once they outweigh the last one by this factor, so it adds an eighth to the
# bytes written. A small record counts as what its replay costs.
_RECORDS_PER_SNAPSHOT = 8
_LEAST_LOG_BYTES = 16 * MIB
_LEAST_RECORD_BYTES = 4096


class _Pending(NamedTuple):
    record: Record
    stored: Future[int]
    receipt: asyncio.Future[Receipt]


class Stream:
    """It belongs to the event loop. `on_gone` is called when it does not exist and nobody writes to it."""

    def __init__(self, name: str, log: Log, workers: Workers, on_gone: Callable[[str], object]) -> None:
        self.name = name
        self._log = log
        self._workers = workers
        self._on_gone = on_gone
        self._state = State()
        self._applying = threading.Lock()
        self._activity = Activity()
        self._estimates: Estimates | None = None
        self._pending: deque[_Pending] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._sequence = 0  # of the last record applied
        self._log_bytes = self._snapshot_bytes = 0

    @property
    def exists(self) -> bool:
        return self._state.summary is not None

    @property
    def summary(self) -> DensityStream:
        if (summary := self._state.summary) is None:
            raise NotFoundError(self.name)
        return summary

    @property
    def schema(self) -> Schema:
        summary = self._state.summary
        return Schema() if summary is None else summary.schema

    def replay(self) -> None:
        """Take up the state that the log holds."""
        snapshot = self._log.snapshot(self.name)
        try:
            self._state, self._snapshot_bytes = State.from_bytes(snapshot), len(snapshot or b"")
            for sequence, record in self._log.records(self.name):
                self._apply(sequence, record)
        except (FormatError, msgspec.DecodeError) as error:
            raise StoreError(f"The stored state of stream {self.name!r} is damaged: {error}") from error
        self._compact_if_due()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the stream while a record for it is prepared."""
        self._activity.begin()
        try:
            yield
        finally:
            self._end_write()

    def submit(self, record: Record) -> asyncio.Future[Receipt]:
        """Queue a record. Its receipt comes once it is durable and applied, in the order of the calls."""
        self._activity.begin()
        receipt = asyncio.get_running_loop().create_future()
        self._pending.append(_Pending(record, self._log.append(self.name, record), receipt))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write())
        return receipt

    async def estimate(self) -> Estimate:
        summary = self.summary
        if self._estimates is None or self._estimates.summary is not summary:
            self._estimates = Estimates(summary, self._activity, self._workers.fit)
        return await self._estimates.current()

    async def read(self, reader: Callable[[DensityStream], _Result]) -> _Result:
        """What `reader` makes of the summary as it stands between two records."""

        def between_records() -> _Result:
            with self._applying:
                return reader(self.summary)

        return await self._workers.describe.run(between_records)

    async def settle(self) -> None:
        """Wait for the records in hand."""
        if self._writer:
            await self._writer

    async def _write(self) -> None:
        """Apply records as they become durable, while the log goes on storing later ones."""
        try:
            while self._pending:
                await _finished(self._pending[0].stored)
                group = []
                while self._pending and self._pending[0].stored.done():
                    group.append(self._pending.popleft())
                outcomes = await self._workers.apply.run(functools.partial(self._apply_group, group))
                for pending, outcome in zip(group, outcomes, strict=True):
                    _resolve(pending.receipt, outcome)
                    self._end_write()
        finally:
            self._writer = None

    def _apply_group(self, group: list[_Pending]) -> list[Receipt | BaseException]:
        outcomes = [each.stored.exception() or self._apply(each.stored.result(), each.record) for each in group]
        self._compact_if_due()
        return outcomes

    def _apply(self, sequence: int, record: Record) -> Receipt | Exception:
        self._sequence = sequence
        self._log_bytes += max(len(record.payload), _LEAST_RECORD_BYTES)
        try:
            with self._applying:
                return self._state.apply(record)
        except (ServiceError, InputError) as refusal:  # such as the loser of two different first batches
            return refusal
        except Exception as error:  # one record must not stop the writer, nor every later start
            logger.exception("Record %d of stream %r failed", sequence, self.name)
            return error

    def _compact_if_due(self) -> None:
        """A compaction that fails loses nothing: the records stay, and the next one takes them too."""
        limit = max(_LEAST_LOG_BYTES, _RECORDS_PER_SNAPSHOT * self._snapshot_bytes) if self.exists else 0
        if self._log_bytes > limit:
            self._log_bytes = 0
            try:
                snapshot = self._state.to_bytes()
            except Exception:
                logger.exception("No snapshot of stream %r could be made", self.name)
                return
            self._snapshot_bytes = len(snapshot or b"")
            self._log.compact(self.name, self._sequence, snapshot)

    def _end_write(self) -> None:
        self._activity.end()
        if not (self.exists or self._activity.busy):
            self._on_gone(self.name)


async def _finished(future: Future[int]) -> None:
    """Wait for a future of another thread, whatever its outcome."""
    if not future.done():
        with suppress(StoreError):
            await asyncio.wrap_future(future)


def _resolve(receipt: asyncio.Future[Receipt], outcome: Receipt | BaseException) -> None:
    if receipt.cancelled():
        return
    if isinstance(outcome, BaseException):
        receipt.set_exception(outcome)
    else:
        receipt.set_result(outcome)
