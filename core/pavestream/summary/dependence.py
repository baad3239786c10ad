"""Which axes of a sample depend on each other, and which need no splits at all."""

import numpy as np
from scipy import special

from pavestream.numerics.arrays import Bools, Floats, Ints, Singles
from pavestream.numerics.chance import generator
from pavestream.numerics.threads import WORTH_SHARING, in_chunks

PLAIN = -1
_FEWEST = 200  # rows, below which the tests could tell nothing
_FALSE_ALARM = 1e-3  # chance that any test of a sample fails by luck
_LEAST_FLAT = 0.26  # standard deviation over range: 0.29 for a uniform column, and under 0.23 for a Gaussian one
_ORDERS = 16
_GLANCE = 4096  # rows
_BINS = 128
_AT_ONCE = 4096  # rows, whose basis then stays in the cache


def group_axes(columns: Floats) -> Ints:
    """Label the axes of an unweighted sample (d, n) so that no dependence shows between different labels.

    Axes that depend on no other, and pass for uniform or Gaussian, all get the label PLAIN.
    """
    dim, size = columns.shape
    if size < _FEWEST:
        return np.zeros(dim, np.int64)
    if size > 4 * _GLANCE and not (labels := group_axes(columns[:, :: size // _GLANCE].copy())).any():
        return labels  # a few rows link all axes, and more rows would too
    quantiles, ordered, levels = np.empty(columns.shape, np.float32), np.sort(columns), (np.arange(size) + 0.5) / size

    def rank(axes: slice) -> None:
        for axis in range(dim)[axes]:
            if (ordered[axis, 1:] > ordered[axis, :-1]).all():
                order = np.argsort(columns[axis])
            else:
                order = generator(axis).permutation(size)  # breaks ties at random
                order = order[np.argsort(columns[axis, order])]
            quantiles[axis][order] = levels

    in_chunks(rank, dim, WORTH_SHARING // size + 1)
    linked = _linked(quantiles) | np.eye(dim, dtype=bool)
    labels = np.arange(dim)
    while (labels != (labels := np.where(linked, labels, dim).min(axis=1))).any():
        labels = labels[labels]
    alone = np.flatnonzero(linked.sum(axis=1) == 1)
    labels[alone[is_plain(ordered[alone], dim)]] = PLAIN
    return labels


def is_flat(columns: Floats) -> Bools:
    """Which of (d, n) columns are too spread out to be Gaussian. Of the PLAIN ones, those are the uniform."""
    low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    return np.asarray(((columns - low) / np.maximum(high - low, 5e-308)).std(axis=1) > _LEAST_FLAT)


def _cosines(quantiles: Floats | Singles, orders: int) -> Singles:
    """An orthonormal basis on [0, 1] without its constant; shape (d, orders, n) from (d, n)."""
    basis = np.empty((len(quantiles), orders, quantiles.shape[1]), np.float32)
    twice = 2 * np.cos(np.float32(np.pi) * quantiles.astype(np.float32))
    before, current = np.full_like(twice, 2**0.5), twice * 2**-0.5
    for order in range(orders):
        basis[:, order] = current
        before, current = current, twice * current - before
    return basis


def _linked(quantiles: Singles) -> Bools:
    """Neyman's smooth test on each pair of axes. Low orders find a weak trend, and high ones a fine pattern."""
    dim, size = quantiles.shape
    orders = int(max(2, min(128 // dim, np.sqrt(size) / 3, _ORDERS)))

    def products(rows: slice) -> Singles:
        basis = _cosines(quantiles[:, rows], orders).reshape(dim * orders, -1)
        return basis @ basis.T

    energy = (np.sum(in_chunks(products, size, _AT_ONCE), axis=0) ** 2 / size).reshape(dim, orders, dim, orders)
    linked = np.zeros((dim, dim), bool)
    tried = {1, 2, min(4, orders), orders}
    for order in tried:
        limit = special.chdtri(order**2, _FALSE_ALARM / (len(tried) * dim**2))
        linked |= energy[:, :order, :, :order].sum(axis=(1, 3)) > limit
    return linked | linked.T


def is_plain(ordered: Floats, dim: int) -> Bools:
    """Which of some sorted columns (k, n), out of `dim` in all, pass for uniform or Gaussian."""
    if ordered.shape[1] < _FEWEST:
        return np.zeros(len(ordered), bool)
    flat = (ordered - ordered[:, :1]) / np.maximum(ordered[:, -1:] - ordered[:, :1], 5e-308)
    deviation = np.maximum(flat.std(axis=1, keepdims=True), 1e-30)
    gaussian = special.ndtr((flat - flat.mean(axis=1, keepdims=True)) / deviation)
    basis = _cosines((np.arange(_BINS)[None] + 0.5) / _BINS, _ORDERS)[0]
    edges = np.arange(1, _BINS) / _BINS
    energy = np.full(len(ordered), np.inf)
    for cdf in (flat, gaussian):
        for axis, values in enumerate(cdf):
            counts = np.diff(np.searchsorted(values, edges), prepend=0, append=len(values))
            energy[axis] = min(energy[axis], np.square(basis @ counts).sum() / len(values))
    return np.asarray(energy < special.chdtri(_ORDERS, _FALSE_ALARM / dim))
