"""Which axes of a sample depend on each other, and which need no splits at all."""

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from pavestream.numerics.arrays import Bools, Floats, Ints

_FALSE_ALARM = 1e-3  # chance that any test of a sample fails by luck


def _cosines(quantiles: Floats, orders: int) -> Floats:
    """An orthonormal basis on [0, 1] without its constant; shape (d, orders, n) from (d, n)."""
    basis = np.empty((len(quantiles), orders, quantiles.shape[1]), np.float32)
    first = np.cos(np.float32(np.pi) * quantiles.astype(np.float32))
    before, current = np.ones_like(first), first
    for order in range(orders):
        basis[:, order] = current
        before, current = current, 2 * first * current - before
    basis *= np.float32(np.sqrt(2))
    return basis


def independent_groups(quantiles: Floats) -> Ints:
    """Label axes so that no dependence shows between two with different labels.

    `quantiles` (d, n) are the ranks of each axis, scaled to [0, 1], with ties broken at random. Each pair of
    axes gets Neyman's smooth test at several orders: low ones find a weak trend, high ones a fine pattern.
    """
    dim, size = quantiles.shape
    orders = int(np.clip(min(256 // dim, np.sqrt(size) / 3), 2, 16))
    basis = _cosines(quantiles, orders).reshape(dim * orders, size)
    energy = ((basis @ basis.T) ** 2 / size).reshape(dim, orders, dim, orders)
    linked = np.zeros((dim, dim), bool)
    tried = {1, 2, min(4, orders), orders}
    for order in tried:
        limit = special.chdtri(order**2, _FALSE_ALARM / (len(tried) * dim**2))
        linked |= energy[:, :order, :, :order].sum(axis=(1, 3)) > limit
    return np.asarray(connected_components(linked, directed=False)[1], np.int64)


def is_plain(ordered: Floats) -> Bools:
    """Whether each axis of sorted values (d, n) passes for uniform or for Gaussian."""
    dim, size = ordered.shape
    flat = (ordered - ordered[:, :1]) / np.maximum(ordered[:, -1:] - ordered[:, :1], 5e-308)
    deviation = np.maximum(flat.std(axis=1, keepdims=True), 1e-30)
    gaussian = special.ndtr((flat - flat.mean(axis=1, keepdims=True)) / deviation)
    orders = 16
    limit = special.chdtri(orders, _FALSE_ALARM / dim)
    energies = [(_cosines(cdf, orders).sum(axis=2) ** 2).sum(axis=1) / size for cdf in (flat, gaussian)]
    return np.asarray(np.minimum(*energies) < limit)
