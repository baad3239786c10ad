"""Improving a mixture by expectation-maximisation."""

import math
from typing import NamedTuple

import numpy as np

from pavestream.mixture.parts import Parts, Whitened, centre_block, part_densities, picked, whiten
from pavestream.numerics.arrays import Floats, Ints, Singles
from pavestream.numerics.fastlog import fast_log
from pavestream.numerics.jit import allocating_kernel, inline, kernel, vector_kernel

BLOCK = 256
_NO_OWNERS = np.empty(0, np.int64)


class Training(NamedTuple):
    columns: Singles  # (d, n)
    weights: Singles  # (n,) in effective points
    floor: Floats  # (d,) variance that is added to every part


def improve(parts: Parts, data: Training, steps: int, tolerance: float = 0.0, owners: Ints = _NO_OWNERS) -> float:
    """Take up to `steps` steps in place, until one gains fewer than `tolerance` nats.

    Returns the log-likelihood before the last step. If `owners` (n,) is given, it gets a part for each point,
    drawn by the parts' shares of the density there.
    """
    return _improve(parts, data, steps, float(tolerance), owners)


def converge(parts: Parts, data: Training, cycles: int) -> Parts:
    """Better parts, from up to `cycles` cycles of squared extrapolation (SQUAREM; Varadhan and Roland).

    Overlapping parts creep towards their optimum. Each cycle takes two steps, leaps along the curve that they
    trace, and keeps the leap if it is an improvement.
    """
    likelihood = -math.inf
    for _ in range(cycles):
        before, once = likelihood, picked(parts, parts.shares > 0)
        improve(once, data, 1)
        twice = picked(once, once.shares > 0)
        likelihood = improve(twice, data, 1)
        steps = [(b - a, c - 2 * b + a) for a, b, c in zip(parts, once, twice, strict=True)]
        step, bend = (float(np.linalg.norm(change)) for change in steps[0])
        reach = min(step / max(bend, 1e-300), 16)
        start, parts = parts, twice
        while reach > 1.2:
            leap = Parts(*(a + 2 * reach * r + reach**2 * v for a, (r, v) in zip(start, steps, strict=True)))
            reach = (reach + 1) / 2
            if leap.shares.min() > 0 and np.linalg.eigvalsh(leap.covariances).min() > 0:
                if (reached := improve(leap, data, 2)) > likelihood:
                    parts, likelihood = leap, reached
                break
        if likelihood - before < 0.3:
            break
    return parts


@allocating_kernel
def _improve(parts: Parts, data: Training, steps: int, tolerance: float, owners: Ints) -> float:
    count, dim = parts.means.shape
    scratch = np.empty((2 * dim + count + 3, BLOCK), np.float32)
    sums = np.empty((count, dim + 1, dim + 1))
    likelihood = -math.inf
    for _ in range(steps):
        white = whiten(parts)
        sums.fill(0.0)
        before, likelihood = likelihood, _expect(white, data, owners, sums, scratch)
        _maximise(parts, sums, white.means, data.floor)
        if likelihood - before < tolerance:
            break
    return likelihood


@kernel
def _expect(white: Whitened, data: Training, owners: Ints, sums: Floats, scratch: Singles) -> float:
    """Add each part's share of the points' moments to `sums`, and return the log-likelihood."""
    count, dim = white.means.shape
    columns, work, heights = scratch[:dim], scratch[dim : 2 * dim + 1], scratch[2 * dim + 1 :]
    likelihood = 0.0
    for start in range(0, len(data.weights), BLOCK):
        weights = data.weights[start : start + BLOCK]
        size = len(weights)
        for j in range(dim):
            source = data.columns[j][start : start + BLOCK]
            for i in range(size):
                columns[j, i] = source[i]
        part_densities(white, columns, size, heights, work)
        _draw_owners(heights, start, owners[start : start + BLOCK])
        likelihood += _weigh(heights, weights)
        for part in range(count):
            centre_block(columns, size, white.means[part], work)
            _add_moments(heights[part], work, size, sums[part])
    return likelihood


@inline
def _draw_owners(heights: Singles, start: int, owners: Ints) -> None:
    count = len(heights) - 2
    for i in range(len(owners)):
        rest, part = (start + i) * 0.6180339887498949 % 1 * heights[count + 1, i], 0
        while part < count - 1 and rest >= heights[part, i]:
            rest, part = rest - heights[part, i], part + 1
        owners[i] = part


@vector_kernel
def _weigh(heights: Singles, weights: Singles) -> float:
    """Turn heights into each part's share of each point's weight, and return the log-likelihood."""
    count, likelihood = len(heights) - 2, 0.0
    level, total = heights[count], heights[count + 1]
    for i in range(len(weights)):
        likelihood += weights[i] * np.float64(level[i] + fast_log(total[i]))
        total[i] = weights[i] / total[i]
    for part in range(count):
        for i in range(len(weights)):
            height = heights[part, i]  # tiny ones are dropped, before they turn into slow subnormals
            heights[part, i] = height * total[i] if height > np.float32(1e-9) else np.float32(0)
    return likelihood


@vector_kernel
def _add_moments(weights: Singles, work: Singles, size: int, sums: Floats) -> None:
    """Add the second moments of (centred point, 1) to the lower triangle of `sums`."""
    dim = len(sums) - 1
    weighted, total = work[dim], np.float32(0)
    for i in range(size):
        total += weights[i]
    sums[dim, dim] += total
    for j in range(dim):
        total = np.float32(0)
        for i in range(size):
            weighted[i] = weights[i] * work[j, i]
            total += weighted[i]
        sums[dim, j] += total
        for k in range(0, j + 1, 2):
            first, second = work[k], work[k + 1]
            one = two = np.float32(0)
            for i in range(size):
                one += weighted[i] * first[i]
                two += weighted[i] * second[i]
            sums[j, k] += one
            sums[j, k + 1] += two


@kernel
def _maximise(parts: Parts, all_sums: Floats, centres: Singles, floor: Floats) -> None:
    count, dim = centres.shape
    total = 0.0
    for part in range(count):
        total += all_sums[part, dim, dim] + 1e-12
    for part, sums in enumerate(all_sums):
        size = sums[dim, dim] + 1e-12
        parts.shares[part] = size / total
        kept = size / (size + dim * math.exp(-size / (8 * dim)))  # of each correlation
        for j in range(dim):
            parts.means[part, j] = centres[part, j] + sums[dim, j] / size
            for k in range(j + 1):
                covariance = (sums[j, k] - sums[dim, j] * sums[dim, k] / size) / size * (1 + 2 / (size + 1))
                parts.covariances[part, j, k] = max(covariance, 0.0) + floor[j] if j == k else kept * covariance
