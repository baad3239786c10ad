"""Finding a mixture with as many parts as the data support.

The search starts from one Gaussian. Each round tries to halve every part, on the points drawn for that part
alone, keeps the halvings that pay for their parameters, and lets all parts settle together. The early rounds
of a large sample run on a quarter of it.
"""

import math

import numpy as np

from pavestream.mixture.em import Training, converge, improve
from pavestream.mixture.parts import Parts, joined, picked
from pavestream.numerics.arrays import Bools, Floats
from pavestream.numerics.chance import generator

_CAUTION = 1.25  # nats charged for each parameter
_PILOT_ABOVE = 16384  # points
_ROWS_TO_TRY = 4096  # of a part, to choose how to halve it


def fewest_points(dim: int) -> int:
    """That a part needs before it is halved."""
    return 4 * (dim + 3)


def optimism(sizes: Floats, dim: int) -> float:
    """Nats by which the likelihood of parts, fitted to so many points each, overstates that of fresh points."""
    return (1 + dim * (dim + 3) / 2) * float((sizes / np.maximum(sizes - dim - 2, sizes / 4)).sum())


def search(data: Training, most: int) -> list[Parts]:
    """The mixture after each round. The last one is the best, and has at most `most` parts."""
    stages = [Parts(np.ones(1), data.columns.mean(axis=1, dtype=float)[None], np.eye(len(data.columns))[None])]
    improve(stages[0], data, 2)
    piloted = len(data.weights) > _PILOT_ABOVE
    if piloted:
        stages += _rounds(stages[0], _subset(data, generator().random(len(data.weights)) < 0.25), most, 12)
    stages += _rounds(stages[-1], data, most, 3 if piloted else 12)
    cycles = 2 + 640 // ((len(stages[-1].shares) + 4) * (len(data.columns) + 6))
    stages.append(_without_crumbs(converge(stages[-1], data, cycles), data))
    return stages


def _rounds(parts: Parts, data: Training, most: int, rounds: int) -> list[Parts]:
    stages: list[Parts] = []
    owners = np.zeros(len(data.weights), np.int64)
    while len(stages) < rounds and (count := len(parts.shares)) < most:
        improve(parts, data, 1, owners=owners)
        pieces = [picked(parts, [k]) for k in range(count)]
        trials = [_halve(piece, _subset(data, owners == k)) for k, piece in enumerate(pieces)]
        gains = np.array([gain for gain, _ in trials])
        best = np.argsort(-gains)[: min(most - count, max(4, count * 3 // 5))]
        best = best[gains[best] > max(0, 0.03 * gains.max())]
        if not len(best):
            break
        for k in best:
            pieces[k] = trials[k][1]._replace(shares=trials[k][1].shares * parts.shares[k])
        parts = joined(pieces)
        improve(parts, data, 8, tolerance=0.02 * gains[best].sum())
        stages.append(parts := _without_crumbs(parts, data))
    return stages


def _without_crumbs(parts: Parts, data: Training) -> Parts:
    kept = picked(parts, parts.shares >= min((len(data.columns) + 3) / data.weights.sum(), parts.shares.max()))
    return kept._replace(shares=kept.shares / kept.shares.sum())


def _subset(data: Training, rows: Bools) -> Training:
    return Training(data.columns.compress(rows, axis=1), data.weights[rows], data.floor)


def _halve(part: Parts, data: Training) -> tuple[float, Parts]:
    """The best of a few ways to halve a part, and what it gains in penalised log-likelihood."""
    dim, size = len(data.columns), float(data.weights.sum())
    if min(size, len(data.weights)) < fewest_points(dim):
        return -math.inf, part
    whole = picked(part, [0])
    before = improve(whole, data, 2) - _CAUTION * optimism(np.array([size]), dim)
    few = _subset(data, np.arange(len(data.weights)) % -(-len(data.weights) // _ROWS_TO_TRY) == 0)
    halves = max(_starts(whole, few), key=lambda start: improve(start, few, 3))
    after = improve(halves, data, 10, tolerance=0.5) - _CAUTION * optimism(halves.shares * size, dim)
    return after - before, halves


def _starts(part: Parts, data: Training) -> list[Parts]:
    """A narrow half inside a wide one, and halves apart along the most skewed, flattest and longest direction."""
    mean = part.means[0]
    variances, axes = np.linalg.eigh(part.covariances[0])
    deviations = np.sqrt(np.maximum(variances, 1e-12 * variances[-1]))
    root = axes * deviations
    z = (axes / deviations).T @ (data.columns - mean[:, None])
    pulled = z * (data.weights * (z * z).sum(axis=0))
    skew = pulled.sum(axis=1)
    directions = [skew / max(math.sqrt(skew @ skew), 1e-300)]
    if len(mean) > 1:
        directions += [np.linalg.eigh(pulled @ z.T)[1][:, 0], np.eye(len(mean))[-1]]
    covariance = root @ root.T
    starts = [Parts(np.full(2, 0.5), np.array([mean, mean]), np.array([0.4 * covariance, 1.6 * covariance]))]
    for direction in directions:
        apart = 0.8 * root @ direction
        narrowed = covariance - apart[:, None] * apart
        starts.append(Parts(np.full(2, 0.5), np.array([mean - apart, mean + apart]), np.array([narrowed] * 2)))
    return starts
