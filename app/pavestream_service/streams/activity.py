"""Whether a stream is being written to."""

import asyncio
import contextlib
import math
import time


class Activity:
    """Counts the writes in hand, from the start of their decoding to their acknowledgement."""

    def __init__(self) -> None:
        self._writes = 0
        self._last_ended = -math.inf
        self._busy = asyncio.Event()

    @property
    def busy(self) -> bool:
        return self._writes > 0

    def begin(self) -> None:
        self._writes += 1
        self._busy.set()

    def end(self) -> None:
        self._writes -= 1
        if not self._writes:
            self._busy.clear()
            self._last_ended = time.monotonic()

    async def continues(self, gap: float) -> bool:
        """Whether a write is in hand, or one begins within `gap` seconds of the last."""
        if self.busy:
            return True
        if (remaining := self._last_ended + gap - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(remaining):
                    return await self._busy.wait()
        return False
