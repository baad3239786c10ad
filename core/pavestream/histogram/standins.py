"""Points that stand in for those which a leaf no longer has.

They lie in the leaf's hull and have its mean and variance, and nearly its correlations. On each axis they follow the
sample's distribution of that column, tilted by exp(a z + b z^2) to the leaf's moments. So they show the ties, gaps and
tails that two moments cannot. They are stratified, because the moments already carry the noise of the real points.
"""

import math
from functools import partial

import numpy as np
from scipy import special

from pavestream.histogram.progress import progress
from pavestream.numerics.arrays import Floats, Ints
from pavestream.numerics.jit import kernel
from pavestream.numerics.normal import upper_quantile, upper_tail
from pavestream.numerics.threads import in_chunks, together
from pavestream.numerics.uniforms import Uniforms, fill_uniforms, random_uniforms
from pavestream.summary.cells import GRAIN, LOW, WEIGHT
from pavestream.summary.dependence import is_flat, is_plain
from pavestream.summary.frame import thinned
from pavestream.summary.lattice import ORIGIN, STEP

_ROWS_PER_KNOT = 64  # of the sample. With fewer, its noise would pass for detail
_LEVELS = (1 - np.cos(np.linspace(0, math.pi, 21))) / 2  # of a leaf's part of the column, closer in the tails
_DEVIATIONS = np.linspace(-3, 3, 9)
_AT_THE_ENDS = 1e-4  # the least mass on the hull's two ends, which lets the tilt reach any moments
_IDEAL_ROWS = 2**15
_RIDGE = 1e-4


def stand_ins(
    cells: Floats, counts: Ints, sample: tuple[Floats, Floats], frame: Floats, random: np.random.Generator, out: Floats
) -> None:
    """Write counts[i] points for cell i to `out` (d, n)."""
    dim, stops = len(frame), counts.cumsum()
    low, high = cells[:, LOW : LOW + dim], cells[:, LOW + dim : LOW + 2 * dim]
    mean, products = np.split(cells[:, LOW + 2 * dim :] / cells[:, WEIGHT, None], [dim], axis=1)
    j, k = np.tril_indices(dim)
    covariance = np.empty((len(cells), dim, dim))
    covariance[:, j, k] = covariance[:, k, j] = products - mean[:, j] * mean[:, k]
    deviation = np.sqrt(np.maximum(covariance.diagonal(axis1=1, axis2=2), 1e-14))
    _draw_scores(covariance / deviation[:, :, None] / deviation[:, None, :], stops, random, out)
    # A real point lies on each end of a hull. Without them, small leaves would lose a column's tails.
    ends = np.maximum(1 / np.maximum(cells[:, WEIGHT, None] / cells[:, GRAIN, None] - 2, 1), _AT_THE_ENDS)
    columns = thinned(*sample, len(sample[1]))

    def fill(axis: int) -> None:
        (step, origin), ordered = frame[axis, [STEP, ORIGIN]], np.sort(columns[axis])
        bottom, top = low[:, axis, None], high[:, axis, None]
        centre, spread = bottom + (top - bottom) * mean[:, axis, None], (top - bottom) * deviation[:, axis, None]
        values, weights = _idealised(ordered) if is_plain(ordered[None], dim)[0] else (sample[0][:, axis], sample[1])
        column = _quantiles(values, weights, bottom.min(), top.max())
        edges, mass = _bins(*column, bottom, top, centre + spread * _DEVIATIONS, ends)
        scale = np.where(spread > 0, spread, 1.0)
        sides = (edges - centre) / scale
        width, middle = np.diff(sides), (sides[:, 1:] + sides[:, :-1]) / 2
        square = middle**2 + width**2 / 12 + np.minimum(width, np.minimum(step, top - bottom) / scale) ** 2 / 6
        _tilt(mass, middle, square, np.empty(mass.shape[1]))
        _invert(edges, mass.cumsum(axis=1), stops, step, origin, out[axis])
        bar.update()

    with progress("stand-ins", "columns", range(dim)) as bar:
        together([partial(fill, axis) for axis in range(dim)])


def _draw_scores(correlation: Floats, stops: Ints, random: np.random.Generator, out: Floats) -> None:
    """The normal scores of a Latin hypercube for each cell, with its correlations."""
    starts = np.append(0, stops[:-1])
    uniforms, work = random_uniforms(random), np.empty((stops - starts).max())
    for axis, column in enumerate(out):  # which is contiguous even if `out` is not, so one compiled kernel serves
        _stratify(stops, uniforms, axis, column, work)

    def correlate(cells: slice) -> None:
        values, vectors = np.linalg.eigh(correlation[cells])
        roots = (vectors * np.sqrt(np.maximum(values, 1e-12))[:, None, :]) @ vectors.transpose(0, 2, 1)
        roots /= np.linalg.norm(roots, axis=2, keepdims=True)
        for root, start, stop in zip(roots, starts[cells].tolist(), stops[cells].tolist(), strict=True):
            out[:, start:stop] = root @ out[:, start:stop]

    in_chunks(correlate, len(stops), len(stops) // 8 + 1)


@kernel
def _stratify(stops: Ints, uniforms: Uniforms, axis: int, column: Floats, work: Floats) -> None:
    start = 0
    for stop in stops:
        size, scores, drawn = stop - start, column[start:stop], work[: stop - start]
        fill_uniforms(uniforms, axis, start, drawn)
        for i in range(size):  # a shuffle; what its choice leaves of a uniform is the place within the stratum
            other = np.uint64(drawn[i] * (i + 1))
            scores[i], scores[other] = scores[other], i + (drawn[i] * (i + 1) - other)
        for i in range(size):
            scores[i] = upper_quantile(scores[i] / size)
        start = stop


def _idealised(values: Floats) -> tuple[Floats, Floats]:
    """An even sample of the uniform or the Gaussian that a column passes for, which has none of its noise."""
    levels = (np.arange(_IDEAL_ROWS) + 0.5) / _IDEAL_ROWS
    low, width = values.min(), np.ptp(values)
    scaled = (values - low) / width
    ideal = levels if is_flat(values[None])[0] else scaled.mean() + scaled.std() * special.ndtri(levels)
    return low + width * ideal, np.ones(_IDEAL_ROWS)


def _quantiles(values: Floats, weights: Floats, least: float, most: float) -> tuple[Floats, Floats]:
    """The knots of a column's distribution function, as values and levels. A tie is a value that repeats."""
    order = np.argsort(values)
    levels = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    near_end = 2 ** np.arange(2, 6) - 1
    ranks = np.unique(
        [*near_end, *range(_ROWS_PER_KNOT, len(order) - 48, _ROWS_PER_KNOT), *(len(order) - 1 - near_end)]
    )
    ranks = ranks[(ranks >= 0) & (ranks < len(order))]
    return np.r_[least, values[order[ranks]].clip(least, most), most], np.r_[0.0, levels[ranks], 1.0]


def _bins(
    values: Floats, levels: Floats, low: Floats, high: Floats, bulk: Floats, ends: Floats
) -> tuple[Floats, Floats]:
    """The edges of bins that part each cell's side, and the column's mass in each bin."""
    first = 1 - np.interp(-low, -values[::-1], 1 - levels[::-1])  # below a tie at `low`
    last = np.interp(high, values, levels)
    at = np.sort(np.hstack([first + (last - first) * _LEVELS, np.interp(bulk, values, levels).clip(first, last)]))
    edges = np.interp(at, levels, values).clip(low, high)
    edges[:, :1], edges[:, -1:] = low, high
    mass = np.diff(at) / np.maximum(last - first, 1e-300)
    return np.hstack([low, edges, high]), np.hstack([ends, np.maximum(mass, 0), ends])


@kernel
def _tilt(masses: Floats, means: Floats, squares: Floats, tried: Floats) -> None:
    """Tilt each row of `masses` until it has a total of 1, a mean of 0 and a mean square of 1."""
    for row in range(len(masses)):
        mass, mean, square = masses[row], means[row], squares[row]
        a = b = a_step = b_step = 0.0
        best = -math.inf
        for _ in range(60):  # Newton's method on the log-likelihood, which is concave
            new_a, new_b = a + a_step, b + b_step
            total = m1 = m2 = m11 = m12 = m22 = 0.0
            for i in range(len(mass)):
                tried[i] = f = mass[i] * math.exp(a_step * mean[i] + b_step * (square[i] - 1))
                total, m1, m2 = total + f, m1 + f * mean[i], m2 + f * square[i]
                m11, m12, m22 = m11 + f * mean[i] ** 2, m12 + f * mean[i] * square[i], m22 + f * square[i] ** 2
            gain = -math.log(total) - _RIDGE / 2 * (new_a**2 + new_b**2 - a * a - b * b)
            if best == 0 and not 0 <= gain < math.inf:
                a_step, b_step = a_step / 4, b_step / 4
                continue
            a, b, best, m1, m2 = new_a, new_b, 0.0, m1 / total, m2 / total
            for i in range(len(mass)):
                mass[i] = tried[i] / total
            aa, ab, bb = m11 / total - m1 * m1 + _RIDGE, m12 / total - m1 * m2, m22 / total - m2 * m2 + _RIDGE
            a_pull, b_pull = -m1 - _RIDGE * a, 1 - m2 - _RIDGE * b
            b_step = (aa * b_pull - ab * a_pull) / (aa * bb - ab * ab)
            a_step = (a_pull - ab * b_step) / aa
            if not a_step * a_pull + b_step * b_pull > 1e-6:
                break


@kernel
def _invert(edges: Floats, below: Floats, stops: Ints, step: float, origin: float, values: Floats) -> None:
    """Turn normal scores into values. `below` is each cell's mass up to the end of each bin."""
    for i in range(len(values)):
        values[i] = upper_tail(values[i])
    start = 0
    for cell, stop in enumerate(stops):
        edge, level = edges[cell], below[cell]
        for i in range(start, stop):
            at = 0
            for other in range(len(level) - 1):
                at += level[other] <= values[i]
            before = level[at - 1] if at else 0.0
            value = edge[at] + (edge[at + 1] - edge[at]) * (values[i] - before) / max(level[at] - before, 1e-300)
            if step > 0 and edge[at + 1] > edge[at]:
                value = origin + step * np.rint((value - origin) / step)
            values[i] = min(max(value, edge[0]), edge[-1])
        start = stop
