"""Ordinary but awkward streams, over which every guarantee is tested."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from benchmarks.densities import STANDARD, Known, product, warped
from pavestream import DensityStream

SIZE = 60_000
MEMORY = 2**23  # small enough that these streams are paved several times, and outgrow their samples
MIX = STANDARD["mix2"]


@dataclass(frozen=True)
class Case:
    truth: Known | None  # None where the stream has no density in the strict sense
    draw: Callable[[np.random.Generator], np.ndarray] | None = None  # by default, from the truth
    settings: dict = field(default_factory=dict)
    weigh: Callable[[np.ndarray], np.ndarray] | None = None
    like: str | None = None  # a case with no awkwardness, whose error this one should match

    def points(self, rng):
        return self.draw(rng) if self.draw else self.truth.sample(SIZE, rng)

    def fed(self, points, **settings):
        stream = DensityStream(**{"memory": MEMORY, **self.settings, **settings})
        for batch in np.array_split(points, 23):
            stream.update(batch, self.weigh(batch) if self.weigh else None)
        return stream


def affine(base, shift, scale):
    return warped(base, lambda z: z * scale + shift, lambda x: (x - shift) / scale, lambda x: -np.log(scale).sum())


def mix(rng, size=SIZE):
    return MIX.sample(size, rng)


def by_column(points, axis=0):
    return points[np.argsort(points[:, axis])]


def along_tracks(rng):
    """Independent draws, ordered so that neighbours in time are neighbours in space."""
    points = mix(rng)
    return points[np.lexsort((points[:, 0], rng.integers(0, 8, SIZE) + 8 * np.floor(points[:, 1] * 3)))]


def with_holes(rng):
    points = mix(rng, SIZE + 600)
    points[:600, 0] = np.resize([np.nan, np.inf, -np.inf], 600)
    return rng.permutation(points)


SQUARE = product(stats.beta(2, 2), stats.beta(1, 3))
COUNTS = np.array([500_000, 10_000, 400_000, 10_000, 80_000])
LATENCY = product(stats.lognorm(2.0))

CASES = {
    "plain": Case(MIX),
    "square": Case(SQUARE),
    "mix5": Case(STANDARD["mix5"]),
    "sorted": Case(MIX, lambda rng: by_column(mix(rng)), like="plain"),
    "sorted in 5-D": Case(STANDARD["mix5"], lambda rng: by_column(STANDARD["mix5"].sample(SIZE, rng), 2), like="mix5"),
    "along tracks": Case(MIX, along_tracks, like="plain"),
    "missing values": Case(MIX, with_holes, like="plain"),
    "outlier first": Case(SQUARE, lambda rng: np.vstack([[1e15, 1e15], SQUARE.sample(SIZE, rng)]), like="square"),
    "outlier last": Case(SQUARE, lambda rng: np.vstack([SQUARE.sample(SIZE, rng), [0.5, -1e300]]), like="square"),
    "gaussian": Case(STANDARD["gauss2"]),
    "sentinel row": Case(
        STANDARD["gauss2"], lambda rng: np.vstack([rng.normal(size=(SIZE, 2)), [-3000, -3000]]), like="gaussian"
    ),
    "sorted gaussian": Case(STANDARD["gauss2"], lambda rng: by_column(rng.normal(size=(SIZE, 2))), like="gaussian"),
    "epoch seconds": Case(affine(MIX, np.array([1.8e9, 0]), np.ones(2)), like="plain"),
    "near 2^53": Case(affine(MIX, np.array([2.0**53, 0]), np.array([1e4, 1])), like="plain"),
    "tiny and huge": Case(affine(MIX, 0, np.array([1e-200, 1e200])), like="plain"),
    "latencies": Case(LATENCY),
    "declared bounds": Case(SQUARE, settings={"bounds": [(0, 1), (0, 1)]}, like="square"),
    "far bounds": Case(MIX, settings={"bounds": [(-1e18, 1e18), (-1e300, 1e300)]}, like="plain"),
    "positive only": Case(product(stats.expon(), stats.norm()), settings={"bounds": [(0, None), (None, None)]}),
    "weighted": Case(SQUARE, lambda rng: rng.random((SIZE, 2)), weigh=lambda x: 1e-170 * np.exp(SQUARE.logpdf(x))),
    "rounded": Case(None, lambda rng: np.round(mix(rng) * [1, 10])),
    "constant first": Case(None, lambda rng: np.vstack([np.full((SIZE, 2), 50.0), mix(rng)])),
    "constant column": Case(None, lambda rng: np.column_stack([mix(rng)[:, 0], np.full(SIZE, 7.0)])),
    "collinear": Case(None, lambda rng: mix(rng)[:, :1] * [1, 3]),
    "mostly ties": Case(None, lambda rng: np.resize([1.0, 1, 1, 1, 2], (SIZE, 1))),
    "many zeros": Case(None, lambda rng: np.maximum(mix(rng), 0)),
    "p-values": Case(None, lambda rng: np.column_stack([rng.random(SIZE) ** 200, rng.normal(size=SIZE)])),
    "rare flag": Case(None, lambda rng: np.column_stack([rng.normal(size=SIZE), np.arange(SIZE) == 9])),
    "table of counts": Case(None, lambda rng: np.arange(5.0)[:, None], weigh=lambda x: COUNTS[x[:, 0].astype(int)]),
    "clock column": Case(None, lambda rng: np.column_stack([1.8e9 + np.arange(SIZE), rng.normal(size=SIZE)])),
    "hundreds of columns": Case(None, lambda rng: rng.normal(size=(3000, 200)).cumsum(axis=1), {"memory": 2**24}),
    "one point": Case(None, lambda rng: np.array([[1.0, 0.0]])),
    "two points": Case(None, lambda rng: np.array([[1.0, 0.0], [2.0, 5.0]])),
}
