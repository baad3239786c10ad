"""Measure the histograms' errors and speed, and how well stand-ins replace a stream's points.

python -m benchmarks.histograms [errors intervals speed real] [--data DIR] [--seed N]
"""

import time

import numpy as np
from scipy import stats

from benchmarks.accuracy import MILLION
from benchmarks.densities import l1_error
from benchmarks.report import heading, row, run_tables
from pavestream import DensityStream, Histogram, warm_up

FITS = [("seb", {"k": 100}), ("seb", {"k": 1000}), ("seb", {}), ("average", {}), ("mde", {}), ("posterior", {})]
MRS2_STEPS = {2: 24_000, 5: 1240}  # a second, on one core


def gaussian(dim: int, bounded: bool, rng: np.random.Generator) -> DensityStream:
    stream = DensityStream(bounds=[(-6, 6)] * dim if bounded else None)
    stream.update(rng.normal(size=(MILLION, dim)))
    return stream


def named(method: str, options: dict) -> str:
    return ", ".join([method, *(f"{key}={value}" for key, value in options.items())])


def errors(rng, _):
    heading("d", "bounds", "method", "leaves", "L1", "converged")
    for dim in (2, 5):
        fresh = rng.normal(size=(MILLION // 2, dim))
        truth = -(fresh**2).sum(axis=1) / 2 - dim / 2 * np.log(2 * np.pi)
        for bounded in (True, False):
            stream = gaussian(dim, bounded, rng)
            for method, options in FITS if bounded else FITS[-1:]:
                histogram = stream.histogram(method, **options)
                converged = histogram.diagnostics.converged if histogram.diagnostics else ""
                found = f"{histogram.leaves:,}", l1_error(histogram.logpdf(fresh), truth)
                row(dim, "[-6, 6]" if bounded else "none", named(method, options), *found, converged)


def intervals(rng, _):
    heading("d", "points", "truth within `interval`", "its width over the truth", "truth within `cell_interval`")
    for dim, size in ((2, MILLION), (5, MILLION), (2, 1000), (5, 30_000), (5, 1000), (10, 30_000)):
        stream, fresh = DensityStream(), rng.normal(size=(2000, dim))
        stream.update(rng.normal(size=(size, dim)))
        histogram, truth = stream.histogram("posterior"), stats.norm.pdf(fresh).prod(axis=1)
        ends = histogram.interval(fresh), histogram.cell_interval(fresh)
        own, cells = (f"{((lower < truth) & (truth < upper)).mean():.0%}" for lower, upper in ends)
        row(dim, f"{size:,}", own, f"{np.median(np.ptp(ends[0], axis=0) / truth):.1f}", cells)


def speed(rng, _):
    warm_up()
    heading("d", "method", "seconds", "steps a core-second, over the whole fit", "times mrs2")
    for dim in (2, 5):
        stream = gaussian(dim, True, rng)
        for method, options in FITS:
            start, used = time.perf_counter(), time.process_time()
            found, rates = stream.histogram(method, **options).diagnostics, ["", ""]
            if found:
                rate = found.chains * (found.burn_in + found.steps) / (time.process_time() - used)
                rates = [f"{rate / 1e6:.1f}M", f"{rate / MRS2_STEPS[dim]:,.0f}"]
            row(dim, named(method, options), time.perf_counter() - start, *rates)


def real(rng, folder):
    """A stream with little memory beside one that keeps every point, and that beside one with other points."""
    if folder is None:
        print("\nGive --data DIR for the table on real data.")
        return
    heading("data", "shape", "L1 to the exact histogram: stand-ins", "the sample alone", "the other half of the data")
    for path in sorted(folder.rglob("*.npz")):
        data = np.load(path)["X"].astype(float)
        data = rng.permutation(data[np.isfinite(data).all(axis=1)])[:131_072]
        if len(data) < 40_000:
            continue
        for dim in sorted({2, min(data.shape[1], 5)}):
            points, others = np.array_split(data[:, :dim], 2)
            # 1/16 of the default memory holds as much of these points as the default does of a million.
            small, whole = _histogram(points, data, 2**22), _histogram(points, data)
            assert whole.exact
            assert not small.exact
            rivals = small, _histogram(points[:4096], data), _histogram(others, data)
            row(path.stem, "{:,} x {}".format(*points.shape), *(whole.l1_distance(each) for each in rivals))


def _histogram(points: np.ndarray, data: np.ndarray, memory: int = 2**27) -> Histogram:
    """With the hull of all the data as its root."""
    data = data[:, : points.shape[1]]
    bounds = np.column_stack([data.min(axis=0), data.max(axis=0)])
    stream = DensityStream(bounds=bounds, memory=memory)
    stream.update(points)
    return stream.histogram("average")


if __name__ == "__main__":
    run_tables(__doc__, errors, intervals, speed, real)
