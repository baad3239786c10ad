"""A table of weighted points that grows at its end."""

import numpy as np

from pavestream.numerics.arrays import Floats


class Rows:
    """Up to `capacity` points with their weights. It takes memory only as it fills.

    A row never changes once written, so a reader can keep what `view` gave while more rows arrive.
    """

    def __init__(self, capacity: int, points: Floats, weights: Floats) -> None:
        self.capacity, self.size = capacity, len(points)
        self._points, self._weights = points, weights

    @property
    def room(self) -> int:
        return self.capacity - self.size

    @property
    def nbytes(self) -> int:
        return self._points.nbytes + self._weights.nbytes

    def view(self) -> tuple[Floats, Floats]:
        return self._points[: self.size], self._weights[: self.size]

    def append(self, points: Floats, weights: Floats) -> None:
        size = self.size + len(points)
        if size > len(self._points):
            held, length = self.view(), min(2 * size, self.capacity)
            self._points, self._weights = np.empty((length, points.shape[1])), np.empty(length)
            self._points[: self.size], self._weights[: self.size] = held
        self._points[self.size : size], self._weights[self.size : size] = points, weights
        self.size = size
