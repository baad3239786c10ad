"""The parts of a Gaussian mixture, and their densities at blocks of points.

Points come by column and in float32, in coordinates where the bulk of the data has about unit scale, so that
every loop runs over points and vectorises.
"""

import math
from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Bools, Floats, Singles
from pavestream.numerics.cholesky import factorise
from pavestream.numerics.fastexp import fast_exp
from pavestream.numerics.jit import allocating_kernel, inline, kernel


class Parts(NamedTuple):
    shares: Floats  # (k,)
    means: Floats  # (k, d)
    covariances: Floats  # (k, d, d); the lower triangle counts


class Whitened(NamedTuple):
    """Part k has the log density log_peaks[k] - |whitenings[k] (x - means[k])|^2, its share included."""

    log_peaks: Singles  # (k,)
    means: Singles  # (k, d)
    whitenings: Singles  # (k, d, d), lower triangular


def picked(parts: Parts, which: Bools | list[int]) -> Parts:
    """Copies of some of the parts."""
    return Parts(parts.shares[which], parts.means[which], parts.covariances[which])


def joined(pieces: list[Parts]) -> Parts:
    return Parts(*map(np.concatenate, zip(*pieces, strict=True)))


@allocating_kernel
def whiten(parts: Parts) -> Whitened:
    count, dim = parts.means.shape
    white = Whitened(
        np.empty(count, np.float32),
        np.empty((count, dim), np.float32),
        np.empty((count, dim, dim), np.float32),
    )
    factor, inverse = np.empty((dim, dim)), np.empty((dim, dim))
    for part in range(count):
        for j in range(dim):
            white.means[part, j] = parts.means[part, j]
            for k in range(j + 1):
                factor[j, k] = 2 * parts.covariances[part, j, k]
        log_volume = factorise(factor, inverse, 1e-8) + dim / 2 * math.log(math.pi)
        white.log_peaks[part] = math.log(parts.shares[part]) - log_volume
        for j in range(dim):
            for k in range(dim):
                white.whitenings[part, j, k] = inverse[j, k] if k <= j else 0.0
    return white


@inline
def centre_block(columns: Singles, size: int, mean: Singles, centred: Singles) -> None:
    for j in range(len(mean)):
        middle = mean[j]
        for i in range(size):
            centred[j, i] = columns[j, i] - middle


@kernel
def part_densities(white: Whitened, columns: Singles, size: int, heights: Singles, work: Singles) -> None:
    """Evaluate every part at the first `size` points of `columns` (d, block).

    With k parts, `heights` has k + 2 rows. Row k gets the highest log density at each point, rows below k the
    densities relative to it, and row k + 1 their sum. `work` is scratch of shape (d + 1, block).
    """
    count, dim = white.means.shape
    level, total, row = heights[count], heights[count + 1], work[dim]
    for i in range(size):
        level[i], total[i] = -np.inf, 0
    for part in range(count):
        centre_block(columns, size, white.means[part], work)
        logs, log_peak = heights[part], white.log_peaks[part]
        for i in range(size):
            logs[i] = log_peak
        for j in range(dim):
            _subtract_square(logs, white.whitenings[part, j], j + 1, work, row, size)
        for i in range(size):
            level[i] = logs[i] if logs[i] > level[i] else level[i]
    for part in range(count):
        logs = heights[part]
        for i in range(size):
            logs[i] = fast_exp(logs[i] - level[i])
            total[i] += logs[i]


@inline
def _subtract_square(logs: Singles, by: Singles, terms: int, centred: Singles, row: Singles, size: int) -> None:
    """logs -= (by[:terms] @ centred[:terms])^2, up to three terms at a pass, as loads and stores set the pace."""
    for k in range(0, terms, 3):
        first, second, third = centred[k], centred[min(k + 1, terms - 1)], centred[min(k + 2, terms - 1)]
        a = by[k]
        b = by[k + 1] if k + 1 < terms else np.float32(0)
        c = by[k + 2] if k + 2 < terms else np.float32(0)
        if k + 3 < terms:
            for i in range(size):
                row[i] = (row[i] if k else np.float32(0)) + a * first[i] + b * second[i] + c * third[i]
        elif k:
            for i in range(size):
                value = row[i] + a * first[i] + b * second[i] + c * third[i]
                logs[i] -= value * value
        else:
            for i in range(size):
                value = a * first[i] + b * second[i] + c * third[i]
                logs[i] -= value * value
