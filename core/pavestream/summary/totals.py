"""The exact weight, mean and covariance of a whole stream."""

import numpy as np

from pavestream.numerics.arrays import Floats, Ints, compact
from pavestream.numerics.jit import kernel, vector_kernel
from pavestream.numerics.prefetch import prefetch

_BLOCK = 256
_LINE = 8  # values in a line of the cache


class Totals:
    def __init__(self, dim: int) -> None:
        self.count = 0
        self.weight = 0.0
        # The mean is the sum of two rows, so that small steps register at a large offset.
        self.mean_parts = np.zeros((2, dim))
        self.lower_covariance = np.zeros((dim, dim))  # only the lower triangle is kept

    @property
    def mean(self) -> Floats:
        return np.array(self.mean_parts[0])

    @property
    def covariance(self) -> Floats:
        return self.lower_covariance + np.tril(self.lower_covariance, -1).T

    def add(self, points: Floats, weights: Floats) -> None:
        dim = points.shape[1]
        scratch = _columns(dim + 2, min(len(points), _BLOCK)), np.empty((dim + 2, dim))
        self.weight = _add(self.weight, self.mean_parts, self.lower_covariance, points, compact(weights), scratch)
        self.count += len(points)

    def merge(self, other: "Totals", axes: Ints) -> None:
        self.weight = _combine(
            self.weight,
            self.mean_parts,
            self.lower_covariance,
            other.weight,
            other.mean_parts.take(axes, axis=1),
            other.covariance.take(axes, axis=0).take(axes, axis=1),
        )
        self.count += other.count


def _columns(count: int, length: int) -> Floats:
    """Scratch whose rows start on lines of the cache, and lie an odd number of lines apart so as not to collide."""
    if length < _BLOCK:
        return np.empty((count, length))
    space = np.empty(count * (_BLOCK + _LINE) + _LINE)
    return space[-space.ctypes.data // 8 % _LINE :][: len(space) - _LINE].reshape(count, -1)


@vector_kernel
def _add(
    weight: float,
    mean: Floats,
    covariance: Floats,
    points: Floats,
    weights: Floats,
    scratch: tuple[Floats, Floats],
) -> float:
    """Two passes over each block, which is laid out by column so that the sums vectorise.

    One weight may stand for all.
    """
    dim, (columns, moments) = points.shape[1], scratch
    shares, weighted, block_mean, block_covariance = columns[dim], columns[dim + 1], moments[:2], moments[2:]
    for start in range(0, len(points), _BLOCK):
        block, block_weights = points[start : start + _BLOCK], weights[start : start + _BLOCK]
        size = len(block)
        if len(weights) > 1:
            block_weight = block_weights.sum()
            for i in range(size):
                shares[i] = block_weights[i] / block_weight
        else:
            block_weight = size * weights[0]
            shares[:size] = 1 / size
        for j in range(dim):
            anchor, shift = block[0, j], 0.0
            for i in range(j * _BLOCK, (j + 1) * _BLOCK, 8):
                prefetch(block, dim * _BLOCK + i)  # a part of the next block
            for i in range(size):
                columns[j, i] = block[i, j] - anchor
            for i in range(size):
                shift += shares[i] * columns[j, i]
            block_mean[0, j], block_mean[1, j] = anchor, shift
            for i in range(size):
                columns[j, i] -= shift
                weighted[i] = shares[i] * columns[j, i]
            for k in range(0, j + 1, 3):  # three sums at a pass, as loads set the pace
                first, second, third = columns[k], columns[min(k + 1, j)], columns[min(k + 2, j)]
                one = two = three = 0.0
                for i in range(size):
                    one += weighted[i] * first[i]
                    two += weighted[i] * second[i]
                    three += weighted[i] * third[i]
                row = block_covariance[j]
                row[k], row[min(k + 1, j)], row[min(k + 2, j)] = one, two, three
        weight = _combine(weight, mean, covariance, block_weight, block_mean, block_covariance)
    return weight


@kernel
def _combine(
    weight: float, mean: Floats, covariance: Floats, added: float, other: Floats, other_covariance: Floats
) -> float:
    """Pool in the moments of weight `added` (Chan's formula), and return the new weight. Overwrites `other`."""
    total = weight + added
    old, new = weight / total, added / total
    for j in range(len(covariance)):
        apart = (other[0, j] - mean[0, j]) + (other[1, j] - mean[1, j])
        # Step from the heavier side's mean, and keep what rounding drops from the sum.
        large = mean[0, j] if old >= new else other[0, j]
        small = mean[1, j] + new * apart if old >= new else other[1, j] - old * apart
        mean[0, j] = large + small
        taken = mean[0, j] - large
        mean[1, j] = (large - (mean[0, j] - taken)) + (small - taken)
        other[0, j] = apart
        for k in range(j + 1):
            between = (old * apart) * (new * other[0, k])
            covariance[j, k] = old * covariance[j, k] + new * other_covariance[j, k] + between
    return total
