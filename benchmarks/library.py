"""Time the library's public calls beside their peers: ingest on all cores, and then everything on one.

python -m benchmarks.library
"""

import warnings

import fast_histogram
import mlpack
import numpy as np
import psutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.densities import STANDARD, Known
from benchmarks.report import heading, row, seconds
from pavestream import DensityStream, warm_up
from pavestream.numerics import threads
from pavestream.summary import paving

BATCH = 100_000
CASES = ["gauss2", "mix2", "gauss10", "mix10"]


def batches(known: Known, count: int, rng: np.random.Generator):
    """Fresh batches, drawn ten at a time."""
    for _ in range(count // 10):
        yield from np.split(known.sample(10 * BATCH, rng), 10)


def ingest(known: Known, rng: np.random.Generator) -> tuple[float, float, float, float]:
    """Nanoseconds a point over 2e7 points that follow the first 1e6: both sides' means, and their median batches."""
    stream, ranges = DensityStream(), [(-8, 8)] * known.dim

    def histogram(batch):
        if known.dim == 2:
            return fast_histogram.histogram2d(batch[:, 0], batch[:, 1], 512, ranges)
        return fast_histogram.histogramdd(batch, [4] * known.dim, ranges)

    for batch in batches(known, 10, rng):
        stream.update(batch)
    ours, theirs = [], []
    for _ in range(10):  # each side runs alone for a while, so that neither empties the other's cache
        some = list(batches(known, 20, rng))
        ours += [seconds(lambda batch=batch: stream.update(batch)) for batch in some]
        theirs += [seconds(lambda batch=batch: histogram(batch)) for batch in some]
    return tuple(float(average(each)) / BATCH * 1e9 for average in (np.mean, np.median) for each in (ours, theirs))


def compare(name: str, rng: np.random.Generator) -> None:
    known = STANDARD[name]

    def report(what, unit, peer, ours, theirs):
        row(name, f"{what}, {unit}", ours, theirs, peer, ours / theirs)

    report("ingest", "ns a point", "fast-histogram", *ingest(known, rng)[:2])

    points, queries = known.sample(10 * BATCH, rng), known.sample(BATCH, rng)
    stream, singles = DensityStream(), [point[None] for point in queries[:200]]
    first = seconds(lambda: ([stream.update(batch) for batch in np.split(points, 10)], stream.logpdf(queries[:1])))
    built = {}
    tree = seconds(lambda: built.update(mlpack.det(training=points[:BATCH], skip_pruning=True, folds=1)))
    report("1e6 points to the first answer", "s", "mlpack, at its rate for 1e5", first, 10 * tree)

    mixture = GaussianMixture(16, random_state=0, max_iter=20).fit(points[:20_000])
    scorers = stream.logpdf, mixture.score_samples
    times = (seconds(lambda score=score: score(queries), 5) / BATCH * 1e9 for score in scorers)
    report("batch look-up", "ns a point", "GaussianMixture", *times)
    # Without a path_format, mlpack 4.8 fails on test points.
    theirs = seconds(lambda: mlpack.det(input_model=built["output_model"], test=queries, path_format="lr"), 3)
    ours = seconds(lambda: stream.logpdf(queries), 5)
    report("batch look-up", "ns a point", "mlpack", ours / BATCH * 1e9, theirs / BATCH * 1e9)
    times = (seconds(lambda score=score: [score(point) for point in singles], 5) / 200 * 1e6 for score in scorers)
    report("one look-up", "µs", "GaussianMixture", *times)


def alternate(name: str, rng: np.random.Generator) -> None:
    """Microseconds for one update and one look-up, refits included."""
    times = []
    for size in (1000, 100_000):
        stream, points = DensityStream(), STANDARD[name].sample(size + size // 5, rng)
        stream.update(points[:size])
        pairs = seconds(lambda s=stream, rest=points[size:]: [(s.update(point), s.logpdf(point)) for point in rest])
        times.append(pairs / (size // 5) * 1e6)
    row(name, *(f"{time:.0f}" for time in times))


def memory(name: str, rng: np.random.Generator) -> None:
    """MiB that the stream holds with an estimate and a rodeo ready, and by how much the process has grown."""
    stream, held, resident = DensityStream(), [], []
    for count, batch in enumerate(batches(STANDARD[name], 1000, rng), 1):
        stream.update(batch)
        if count % 100 == 0:
            stream.rodeo(batch[:1])
            held.append(stream.nbytes / 2**20)
            resident.append(psutil.Process().memory_info().rss / 2**20)
    row(name, held[0], held[-1], max(held), f"{resident[-1] - resident[0]:+.0f}")


def tenfold(name: str, rng: np.random.Generator) -> None:
    """By how much ten times the memory and the points multiply the time of each job, and the bytes held."""

    def costs(times: int) -> np.ndarray:
        stream = DensityStream(memory=times * DensityStream().memory)
        feeding = sum(seconds(lambda b=batch: stream.update(b)) for batch in batches(STANDARD[name], 10 * times, rng))
        fitting, held, twin = seconds(stream.estimate), stream.nbytes, DensityStream.from_bytes(stream.to_bytes())
        return np.array([feeding, fitting, seconds(lambda: twin.merge(stream)), seconds(stream.to_bytes), held])

    row(name, *(np.median([costs(10) for _ in range(3)], axis=0) / np.median([costs(1) for _ in range(3)], axis=0)))


def main() -> None:
    threadpool_limits(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm_up()
    rng = np.random.default_rng()
    heading("data", f"ingest on {threads.CORES} cores, ns a point", "fast-histogram", "ratio", "of median batches")
    for name in CASES:
        ours, theirs, our_median, their_median = ingest(STANDARD[name], rng)
        row(name, ours, theirs, ours / theirs, our_median / their_median)
    threads.CORES = paving.CORES = 1
    heading("data", "job", "pavestream", "peer", "which peer", "ratio")
    for name in CASES:
        compare(name, rng)
    heading("data", "µs for an update and a look-up, after 1e3 points", "after 1e5")
    for name in CASES:
        alternate(name, rng)
    heading("data", "MiB held at 1e7", "at 1e8", "most", "growth of the process, MiB")
    for name in ("mix2", "gauss10"):
        memory(name, rng)
    heading("data", "tenfold: ingest", "fit", "merge", "snapshot", "bytes held")
    for name in ("mix2", "mix10"):
        tenfold(name, rng)


if __name__ == "__main__":
    main()
