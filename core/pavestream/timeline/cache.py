"""The merges and fits of a stream's ranges."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class _Entry(NamedTuple):
    value: Any
    earliest: float  # no point in it is older
    nbytes: Callable[[], int]
    most: int  # what `nbytes` may grow to


class Cache:
    """It drops what was used longest ago, to stay within its bytes. Threads may share it."""

    def __init__(self, room: int) -> None:
        self.fitting = threading.RLock()  # so that threads that ask together share the work
        self.token = object()  # stands for the stream in what is remembered elsewhere
        self._room, self._floor = room, -float("inf")
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            return sum(entry.nbytes() for entry in self._entries.values())

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
            return entry and entry.value

    def put(self, key: Hashable, value: Any, earliest: float, nbytes: Callable[[], int], growth: int = 0) -> None:
        """Even the smallest entry takes 1/64 of the room, which bounds their number."""
        with self._lock:
            self._entries.pop(key, None)
            if earliest >= self._floor:
                self._entries[key] = _Entry(value, earliest, nbytes, max(nbytes() + growth, self._room // 64))
            self._make_room()

    def resize(self, room: int) -> None:
        if room != self._room:
            with self._lock:
                self._room = room
                self._make_room()

    def forget_before(self, floor: float) -> None:
        if floor > self._floor:
            with self._lock:
                self._floor = floor
                self._entries = OrderedDict(each for each in self._entries.items() if each[1].earliest >= floor)

    def _make_room(self) -> None:
        while len(self._entries) > 1 and sum(entry.most for entry in self._entries.values()) > self._room:
            self._entries.popitem(last=False)
