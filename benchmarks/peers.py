"""The density estimates that pavestream is measured against."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from pavestream.numerics.fastexp import fast_exp
from pavestream.numerics.jit import allocating_vector_kernel


def mixture_logpdf(points: np.ndarray, queries: np.ndarray, parts: int) -> np.ndarray:
    """scikit-learn's GaussianMixture, fitted to 1e5 of the points after scaling each column."""
    centre, scale = points.mean(axis=0), points.std(axis=0)
    some = np.random.default_rng(0).permutation(points)[:100_000]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianMixture(parts, random_state=0).fit((some - centre) / scale)
    return model.score_samples((queries - centre) / scale) - np.log(scale).sum()


def best_kernel_logpdf(points: np.ndarray, queries: np.ndarray, loss: Callable[[np.ndarray], float]) -> np.ndarray:
    """An exact Gaussian kernel estimate, with the bandwidth that gives the least loss at these very queries.

    The kernel is shaped by the columns' variances or by their whole covariance, whichever is better. `loss` takes
    the log densities at the first so many queries.
    """
    covariance = np.atleast_2d(np.cov(points.T))
    tried = []
    for root in (np.diag(np.sqrt(np.diag(covariance))), np.linalg.cholesky(covariance)):
        columns, at = (np.linalg.solve(root, (x - points.mean(axis=0)).T).astype(np.float32) for x in (points, queries))

        def logpdfs(count, bandwidths, root=root, columns=columns, at=at):
            sums = _log_kernel_sums(np.ascontiguousarray(columns), at.T[:count].copy(), bandwidths)
            volumes = len(root) * np.log(bandwidths * np.sqrt(2 * np.pi)) + np.log(np.diag(root)).sum()
            return (sums - volumes - np.log(len(points))).T

        coarse = np.geomspace(0.002, 1, 16)
        near = coarse[np.argmin([loss(logs) for logs in logpdfs(150, coarse)])]
        tried.extend(logpdfs(len(queries), near * np.geomspace(2 / 3, 3 / 2, 5)))
    return min(tried, key=loss)


@allocating_vector_kernel
def _log_kernel_sums(columns, queries, bandwidths):
    sums, squares = np.empty((len(queries), len(bandwidths))), np.empty(columns.shape[1], np.float32)
    for q, query in enumerate(queries):
        squares.fill(0)
        for j, value in enumerate(query):
            for i in range(len(squares)):
                squares[i] += (columns[j, i] - value) ** 2
        nearest = squares.min()
        for b, bandwidth in enumerate(bandwidths):
            rate, total = np.float32(0.5 / bandwidth**2), 0.0
            for i in range(len(squares)):
                total += fast_exp((nearest - squares[i]) * rate)
            sums[q, b] = np.log(total) - nearest * rate
    return sums
