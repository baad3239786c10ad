"""Pooled points in the two coordinates that comparisons work in, neither of which minds scales or outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pavestream.compare.pool import Pool, variances
from pavestream.numerics.arrays import Floats, Ints, Singles
from pavestream.numerics.search import count_below

BINS = 128
Bins = NDArray[np.uint8]

_SURVEYED = 8192
_LINEAR = 5.0  # deviations, beyond which values are drawn in


@dataclass(frozen=True, eq=False)
class Table:
    """Some or all of a pool.

    Attributes:
        edges: (d, BINS - 1) quantiles of the two sides together. A value on an edge lies in the bin below it.
        bins: (d, k) of each point.
        standard: (d, k) values with a bulk of about unit scale.
        mass, packets: (2, k), as in a pool.
    """

    edges: Floats
    bins: Bins
    standard: Singles
    mass: Floats
    packets: Ints

    @classmethod
    def of(cls, pooled: Pool, survey: Pool) -> Self:
        """Tables of one survey have the same coordinates."""
        total = np.cumsum(survey.mass.sum(axis=0))
        surveyed = total.searchsorted((np.arange(_SURVEYED) + 0.5) * total[-1] / _SURVEYED)
        columns = np.ascontiguousarray(pooled.points.T)
        ordered = np.sort(np.ascontiguousarray(survey.points[surveyed].T), axis=1)
        edges = np.ascontiguousarray(ordered[:, _SURVEYED // BINS :: _SURVEYED // BINS])
        bins, places = np.empty(columns.shape, np.uint8), np.empty(columns.shape[1], np.uint32)
        for j, marks in enumerate(np.nextafter(edges, np.inf)):
            count_below(marks, columns[j], places)
            bins[j] = places
        low, middle, high = ordered[:, [_SURVEYED // 20, _SURVEYED // 2, -_SURVEYED // 20]].T[:, :, None]
        width = np.where(high > low, high - low, np.ptp(ordered, axis=1, keepdims=True))
        with np.errstate(over="ignore"):
            standard = ((columns - middle) / np.where(width > 0, width, 1) * 3.3).clip(-1e6, 1e6).astype(np.float32)
        far = np.abs(standard) > _LINEAR
        standard[far] = np.sign(standard[far]) * (_LINEAR + np.log1p(np.abs(standard[far]) - _LINEAR))
        return cls(edges, bins, standard, pooled.mass, pooled.packets)

    def part(self, packets: Ints) -> "Table":
        """That of some of each point's packets. The masses of a side that has any sum to one again."""
        rows = np.flatnonzero(packets[0] | packets[1])
        packets = packets.take(rows, axis=1)
        mass = self.mass.take(rows, axis=1) * packets / np.maximum(self.packets.take(rows, axis=1), 1)
        mass /= np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)
        return Table(self.edges, self.bins.take(rows, axis=1), self.standard.take(rows, axis=1), mass, packets)

    @cached_property
    def change(self) -> Floats:
        return np.asarray(self.mass[0] - self.mass[1])

    @cached_property
    def noise(self) -> Floats:
        """The variance of each point's change."""
        return np.asarray(variances(self.mass, self.packets).sum(axis=0))

    @cached_property
    def sizes(self) -> Floats:
        """How many independent points of equal weight each side is worth; 0 if it is empty."""
        return np.asarray(self.mass.sum(axis=1) / np.maximum(variances(self.mass, self.packets).sum(axis=1), 1e-300))

    @cached_property
    def common(self) -> Floats:
        """The best guess at each point's mass if the sides are alike."""
        return np.asarray(self.sizes @ self.mass / self.sizes.sum())

    @property
    def grain(self) -> float:
        """The variance of the change in the mean of a function of unit variance."""
        return float((1 / self.sizes).sum())

    def __len__(self) -> int:
        return int(self.mass.shape[1])
