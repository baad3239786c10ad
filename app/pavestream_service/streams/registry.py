"""All the streams of a server, by name."""

from collections.abc import Iterator
from contextlib import contextmanager

from pavestream_service.errors import ConflictError, NotFoundError
from pavestream_service.log.interface import Log
from pavestream_service.names import check_name
from pavestream_service.streams.stream import Stream
from pavestream_service.streams.workers import Workers


class Registry:
    def __init__(self, log: Log, max_streams: int) -> None:
        """Replay the log."""
        self.workers = Workers()
        self._log = log
        self._max_streams = max_streams
        self._streams: dict[str, Stream] = {}
        for name in log.names():
            stream = self._new(name)
            stream.replay()
            if stream.exists:
                self._streams[name] = stream

    def all(self) -> list[Stream]:
        return [stream for _, stream in sorted(self._streams.items()) if stream.exists]

    def get(self, name: str) -> Stream:
        stream = self._streams.get(name)
        if stream is None or not stream.exists:
            raise NotFoundError(name)
        return stream

    @contextmanager
    def writing(self, name: str) -> Iterator[Stream]:
        """The stream to submit to. A new one comes to exist only if a record takes effect."""
        if name not in self._streams:
            check_name(name)
            if len(self._streams) >= self._max_streams:
                raise ConflictError(f"The limit is {self._max_streams} streams. Delete one, or raise --max-streams.")
            self._streams[name] = self._new(name)
        stream = self._streams[name]
        with stream.writing():
            yield stream

    async def close(self) -> None:
        for stream in list(self._streams.values()):
            await stream.settle()
        self.workers.close()

    def _new(self, name: str) -> Stream:
        return Stream(name, self._log, self.workers, on_gone=self._streams.pop)
