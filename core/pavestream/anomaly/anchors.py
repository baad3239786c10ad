"""Distances to anchors: rows of the sample, dealt into small groups.

The distance to the nearest of a group of eight is that to about the nearest eighth of the stream. A clump with
a small share of the stream is missing from most groups, so it stays far from them.
"""

import math

import numpy as np

from pavestream.numerics.arrays import Singles
from pavestream.numerics.jit import inline, vector_kernel

GROUP = 8
_PASS = 4  # columns that one pass over the anchors takes
_BULK = 5.0  # units; a row beyond them has no more say in which axis is cut
_GLANCE = 64  # rows of a cell that choose its axis


def padded(dim: int) -> int:
    """The length of a position, whose last coordinates may be zeros."""
    return -(-dim // _PASS) * _PASS


def anchor_count(dim: int, memory: int) -> int:
    """As many as are quick and fit in `memory` bytes, in whole groups unless there is less than one."""
    quick = 512 if dim <= 8 else 256 if dim <= 24 else 128
    count = min(quick, max(memory // (4 * padded(dim)), 1))
    return count if count < GROUP else count - count % GROUP


def choose_anchors(positions: Singles, count: int) -> Singles:
    """`count` of the (2^k, d) positions, evenly spread over a paving of them by median cuts; (padded d, count).

    Of g groups, anchor a is in group a mod g, so each group has one anchor in each eighth of the paving.
    """
    cells, tamed = np.arange(len(positions))[None], np.clip(positions, -_BULK, _BULK)
    while len(cells) < count:
        axes = tamed[cells[:, :: max(cells.shape[1] // _GLANCE, 1)]].var(axis=1).argmax(axis=1)
        order = np.argsort(positions[cells, axes[:, None]], kind="stable")
        cells = np.take_along_axis(cells, order, axis=1).reshape(2 * len(cells), -1)
    chosen = cells.ravel()[(2 * np.arange(count) + 1) * len(positions) // (2 * count)]
    anchors = np.zeros((padded(positions.shape[1]), count), np.float32)
    anchors[: positions.shape[1]] = positions[chosen].T
    return anchors


@inline
def group_count(anchors: Singles) -> int:
    return int(max(anchors.shape[1] // GROUP, 1))


@inline
def square_distances(anchors: Singles, position: Singles, squares: Singles) -> None:
    squares[:] = 0
    for j in range(0, len(anchors), _PASS):
        p0, p1, p2, p3 = position[j], position[j + 1], position[j + 2], position[j + 3]
        a0, a1, a2, a3 = anchors[j], anchors[j + 1], anchors[j + 2], anchors[j + 3]
        for a in range(len(squares)):
            d0, d1, d2, d3 = a0[a] - p0, a1[a] - p1, a2[a] - p2, a3[a] - p3
            squares[a] = squares[a] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3


@inline
def nearest_of_groups(squares: Singles, nearest: Singles) -> None:
    groups = len(nearest)
    if len(squares) < GROUP:
        nearest[0] = np.inf
        for a in range(len(squares)):
            nearest[0] = min(nearest[0], squares[a])
        return
    # Squares are never negative, so their bits order as they do, and a minimum of integers vectorises.
    bits, least = squares.view(np.int32), nearest.view(np.int32)
    for g in range(groups):
        value = bits[g]
        for member in range(1, GROUP):
            value = min(value, bits[np.uint64(member * groups + g)])
        least[g] = value


@vector_kernel
def remoteness(nearest: Singles) -> float:
    """The root mean square distance to the nearest anchor of a group."""
    total = np.float32(0)
    for g in range(len(nearest)):
        total += nearest[g]
    return math.sqrt(total / len(nearest))


@inline
def second_least(nearest: Singles) -> np.float32:
    """The square distance to the second nearest group. The nearest could be the point itself, or a fellow stray."""
    bits = nearest.view(np.int32)
    first = second = np.int32(2**31 - 1)
    for g in range(len(bits)):
        first, second = min(first, bits[g]), min(second, max(first, bits[g]))
    return np.int32(second if len(bits) > 1 else first).view(np.float32)
