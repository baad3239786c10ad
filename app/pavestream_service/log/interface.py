"""What a store must do to hold the log."""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Protocol

from pavestream_service.log.records import Record


class Log(Protocol):
    """For each stream: at most one snapshot, and the records that came after it.

    The store orders the records and knows nothing of their meaning. Whether a record takes effect is decided
    when it is applied, from the records before it alone, so readers of one log always agree.
    A failure is a `StoreError`.
    """

    def names(self) -> list[str]:
        """The streams that have a snapshot or a record."""

    def snapshot(self, name: str) -> bytes | None:
        """The stream's snapshot, if it has one."""

    def records(self, name: str) -> Iterator[tuple[int, Record]]:
        """The records after the snapshot, in order, each with its sequence number."""

    def append(self, name: str, record: Record) -> Future[int]:
        """Add a record, in the order of the calls. The future gives its sequence number once durable."""

    def compact(self, name: str, sequence: int, snapshot: bytes | None) -> Future[int]:
        """Atomically replace the records up to `sequence` with a snapshot, or with nothing."""

    def close(self) -> None:
        """Finish the writes in hand and let go of the store."""
