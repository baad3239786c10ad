"""A table that grows at its end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Rows:
    """Parallel arrays that hold up to `capacity` rows, and take memory only as they fill.

    A row never changes once written, so a reader can keep what `view` gave while more rows arrive.
    """

    def __init__(self, capacity: int, *arrays: NDArray[Any]) -> None:
        self.capacity = capacity
        self.size = len(arrays[0])
        self._arrays = arrays

    @property
    def room(self) -> int:
        return self.capacity - self.size

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays)

    def view(self) -> tuple[NDArray[Any], ...]:
        return tuple(array[: self.size] for array in self._arrays)

    def append(self, *arrays: NDArray[Any]) -> None:
        size = self.size + len(arrays[0])
        if size > len(self._arrays[0]):
            length = min(2 * size, self.capacity)
            longer = tuple(np.empty((length, *old.shape[1:]), old.dtype) for old in self._arrays)
            for new, old in zip(longer, self.view(), strict=True):
                new[: self.size] = old
            self._arrays = longer
        for held, added in zip(self._arrays, arrays, strict=True):
            held[self.size : size] = added
        self.size = size
