"""Comparisons: the error of their distances, their power, their false alarms and their speed.

python -m benchmarks.drift [distances] [power] [alarms] [speed] [--repeats N]

Without arguments it measures the speed.
"""

import argparse
from functools import partial

import numpy as np
from scipy import signal, stats

from benchmarks.densities import FURTHER, STANDARD, Known, from_scipy, gaussian, mixture, product, warped
from benchmarks.report import heading, row, seconds
from pavestream import DensityStream, StreamView, warm_up

KNOWN = STANDARD | FURTHER


def fed(points, weights=None, **settings) -> DensityStream:
    stream = DensityStream(**settings)
    stream.update(points, weights)
    return stream


def ranges(one, other, buckets=1, weights=(None, None), **settings):
    """Two successive ranges of one stream, each of so many buckets."""
    stream = DensityStream(bucket=1, **settings)
    for k, points in enumerate((one, other)):
        stream.update(points, weights[k], buckets * (k + np.arange(len(points)) / len(points)))
    return stream.between(0, buckets), stream.between(buckets, 2 * buckets)


def shifted(base: Known, by) -> Known:
    return warped(base, lambda z: z + by, lambda x: x - by)


def scaled(base: Known, by: float) -> Known:
    return warped(base, lambda z: z * by, lambda x: x / by, lambda x: -base.dim * np.log(by))


def correlated(correlation: float, others: int = 0) -> Known:
    pair = from_scipy(stats.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]]), 2)
    return product(pair, *[stats.norm()] * others)


def changes():
    """Each has a name and the two densities."""
    for dim in (1, 2, 5, 10):
        for by in (0, 0.1, 0.5, 3):
            yield f"gauss{dim}, moved by {by}", gaussian(dim), shifted(gaussian(dim), by / np.sqrt(dim))
    yield "gauss10, 10% wider", gaussian(10), scaled(gaussian(10), 1.1)
    yield "gauss30, moved by 0.5", gaussian(30), shifted(gaussian(30), 0.5 / np.sqrt(30))
    yield "correlation flipped", correlated(0.9), correlated(-0.9)
    yield "the same among 10 columns", correlated(0.9, 8), correlated(-0.9, 8)
    cube = product(*[stats.uniform()] * 5)
    yield "uniform5, moved by 0.05", cube, shifted(cube, 0.05)
    burst = shifted(scaled(gaussian(5), 0.2), 1.0)
    yield "gauss5, 5% in a new cluster", gaussian(5), mixture([0.95, 0.05], [gaussian(5), burst])
    for name in ("claw1", "mix2", "banana2", "heavy3", "mix5", "student5", "banana6", "chain6", "mix10", "sparse20"):
        for by in (0, 0.03, 0.2):
            yield f"{name}, each column moved by {by}", KNOWN[name], shifted(KNOWN[name], by)


def true_distances(one: Known, other: Known, rng) -> tuple[float, float]:
    points = one.sample(200_000, rng)
    ratio = np.exp(other.logpdf(points) - one.logpdf(points))
    points = other.sample(200_000, rng)
    ratio = np.append(ratio, np.exp(one.logpdf(points) - other.logpdf(points)))
    return np.mean(np.abs(1 - ratio) / (1 + ratio)), np.sqrt(np.mean((1 - np.sqrt(ratio)) ** 2 / (1 + ratio)))


def distances(_: int) -> None:
    heading(
        "change, 1e5 points a side",
        "true total variation",
        "streams",
        "15 buckets",
        "1 bucket",
        "true Hellinger",
        "streams",
    )
    rng = np.random.default_rng(0)
    for name, one, other in changes():
        moved, hellinger = true_distances(one, other, rng)
        points = [each.sample(100_000, rng) for each in (one, other)]
        found = [a.compare(b) for a, b in (map(fed, points), ranges(*points, 15), ranges(*points))]
        distances = moved, *(each.total_variation for each in found), hellinger, found[0].hellinger
        row(name, *(f"{each:.3f}" for each in distances))


def power(repeats: int) -> None:
    heading("correlation flip", "points a side", "found", "names just that pair", "Kolmogorov-Smirnov on each column")
    rng, repeats = np.random.default_rng(1), max(repeats // 10, 1)
    for others, size in ((0, 2000), (8, 2000), (48, 2000), (0, 100), (8, 100)):
        tally = np.zeros(3)
        for _ in range(repeats):
            one, other = (correlated(each, others).sample(size, rng) for each in (0.9, -0.9))
            found = fed(one).compare(fed(other))
            peer = stats.ks_2samp(one, other, method="asymp").pvalue.min() * (others + 2) <= 0.01
            tally += found.significant, set(found.columns) == {0, 1}, peer
        row(f"among {others + 2} columns", size, *(f"{each:.0f} of {repeats}" for each in tally))


def wandering(rng, size: int, memory: float, dim: int = 2):
    """A standard Gaussian series in which each point keeps this share of the last."""
    start = memory * rng.normal(size=(1, dim))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(size, dim)), axis=0, zi=start)[0]


def flights(rng, count: int, at_once: int, reports: int = 50):
    """Straight tracks between Gaussian ends, in order of time, with about so many under way together."""
    along, (start, end) = np.linspace(0, 1, reports), rng.normal(size=(2, count, 1, 2))
    points = (start + (end - start) * along[:, None]).reshape(-1, 2)
    return points[np.argsort(rng.random((count, 1)) * count / at_once + along, axis=None)]


def unchanged(rng):
    """Ways to make two streams of one density."""

    def draw(size=2000, dim=3):
        return KNOWN["heavy3"].sample(size, rng)[:, :dim]

    def both(make):
        return lambda: (make(), make())

    def full(make, weights=(None, None)):
        return ranges(make(), make(), 1, weights, memory=2**22, retention=60)  # which keeps 1 row in 15

    def overlapping():
        points = draw(3000)
        return fed(points[:2000]), fed(points[1000:])

    return {
        "plain": both(lambda: fed(draw())),
        "20 columns": both(lambda: fed(rng.normal(size=(1000, 20)))),
        "30 points": both(lambda: fed(draw(30))),
        "50 points against 10,000": lambda: (fed(draw(50)), fed(draw(10_000))),
        "rounded": both(lambda: fed(draw().round())),
        "rare flags": both(lambda: fed(rng.random((2000, 3)) < 0.01)),
        "half of the rows are zero": both(lambda: fed(draw() * (rng.random((2000, 1)) < 0.5))),
        "each row 5 times": both(lambda: fed(draw(500).repeat(5, axis=0))),
        "rows drawn again at random": both(lambda: fed(rng.choice(draw(500), 3000))),
        "rounded, each row 5 times, shuffled": both(lambda: fed(rng.permutation(np.tile(draw(500).round(), (5, 1))))),
        "one rounded column, weights 1 to 9": both(lambda: fed(draw(dim=1).round(), rng.integers(1, 10, 2000))),
        "rounded to 0.1, weights 1 to 9": both(lambda: fed(draw(dim=2).round(1), rng.integers(1, 10, 2000))),
        "log-normal weights": both(lambda: fed(draw(), rng.lognormal(0, 2, 2000))),
        "whole Pareto weights": both(lambda: fed(draw(), np.ceil(rng.pareto(1.2, 2000)))),
        "decaying weights": both(lambda: fed(draw(), 0.5 ** np.linspace(20, 0, 2000))),
        "20 times the sample": both(lambda: fed(draw(40_000), memory=2**21)),
        "half of the rows shared": overlapping,
        "a series that keeps 0.5 of the last point": both(lambda: fed(wandering(rng, 2000, 0.5))),
        "one that keeps 0.99": both(lambda: fed(wandering(rng, 2000, 0.99))),
        "20 such series in turn": both(lambda: fed(wandering(rng, 200, 0.95, 40).reshape(-1, 2))),
        "60 flights, 10 at a time": both(lambda: fed(flights(rng, 60, 10))),
        "flights in full buckets": lambda: full(lambda: flights(rng, 120, 3)),
        "ranges of 5 buckets": lambda: ranges(draw(), draw(5000), 5),
        "ranges under a half-life": lambda: ranges(draw(), draw(), 5, half_life=1),
        "full buckets": lambda: full(lambda: draw(6000)),
        "full buckets, 5 columns": lambda: full(lambda: KNOWN["mix5"].sample(6000, rng)),
        "full buckets, rounded": lambda: full(lambda: draw(6000).round()),
        "full buckets, each row 5 times": lambda: full(lambda: draw(1200).repeat(5, axis=0)),
        "full buckets, weights 1 to 9": lambda: full(lambda: draw(6000), rng.integers(1, 10, (2, 6000))),
    }


def alarms(repeats: int) -> None:
    heading("no change", "significant at 1%", "at 10%", "mean total variation")
    for name, make in unchanged(np.random.default_rng(2)).items():
        found = [StreamView.compare(*make()) for _ in range(repeats)]
        counts = [f"{sum(each.p_value <= level for each in found)} of {repeats}" for level in (0.01, 0.1)]
        row(name, *counts, f"{np.mean([each.total_variation for each in found]):.3f}")


def classifier_test(one, other) -> float:
    """The usual peer that sees dependence too: total variation as the accuracy of boosted trees on held-out points."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    points, labels = np.vstack([one, other]), np.repeat([0, 1], [len(one), len(other)])
    with threadpool_limits(1, "openmp"):  # as a comparison uses one core
        model = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(points[::2], labels[::2])
        return 2 * model.score(points[1::2], labels[1::2]) - 1


def speed(_: int) -> None:
    heading("points a side", "density", "comparison, ms", "asked again, ms", "scikit-learn's boosted trees, ms")
    rng = np.random.default_rng(3)
    classifier_test(*rng.normal(size=(2, 100, 2)))
    for size in (2000, 100_000):
        for name in ("gauss2", "mix2", "gauss10", "mix10"):
            points = [KNOWN[name].sample(size, rng) + by for by in (0, 0.1)]
            one, other = map(fed, points)
            jobs = [partial(one.compare, other)] * 2 + [partial(classifier_test, *points)]
            row(size, name, *(round(1e3 * seconds(job), 1) for job in jobs))
    heading("series of 60 buckets, points in each", "density", "first time, ms", "after another batch, ms")
    for size, name in ((1000, "mix2"), (50_000, "mix2"), (20_000, "mix10")):
        stream = DensityStream(bucket=1)
        for second in range(60):
            stream.update(KNOWN[name].sample(size, rng), times=second)
        first = seconds(stream.drift)
        stream.update(KNOWN[name].sample(100, rng), times=59)
        row(size, name, round(1e3 * first), round(1e3 * seconds(stream.drift)))


def main() -> None:
    tables = {each.__name__: each for each in (distances, power, alarms, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["speed"])
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    if "speed" in arguments.tables:
        warm_up()
    for name in arguments.tables:
        tables[name](arguments.repeats)


if __name__ == "__main__":
    main()
