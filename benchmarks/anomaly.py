"""Anomaly scores beside Isolation Forest for ranking, and beside rcf3's OnlineIForest for speed, on one core.

python -m benchmarks.anomaly [--data DIR]

DIR holds labelled sets as .npz files, each with points `X` and labels `y` that are 1 for an anomaly.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rcf3
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.report import heading, row, seconds
from pavestream import DensityStream

SHUFFLES = 3
TIMED = 10_000
Labelled = tuple[np.ndarray, np.ndarray]


def joined(usual: np.ndarray, anomalies: np.ndarray) -> Labelled:
    return np.vstack([usual, anomalies]), np.repeat([0, 1], [len(usual), len(anomalies)])


def one_class_sets(points: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> list[Labelled]:
    """Each class in turn, with 5% as many rows of the others."""
    parts = [(points[classes == label], points[classes != label]) for label in np.unique(classes)]
    return [joined(usual, rng.permutation(others)[: max(len(usual) // 20, 4)]) for usual, others in parts]


def planted(kind: str, dim: int, rng: np.random.Generator) -> Labelled:
    """Five correlated Gaussian clusters with 5% anomalies of one kind."""
    centres, shapes = 3 * rng.normal(size=(5, dim)), rng.normal(size=(5, dim, dim)) / np.sqrt(dim)

    def draw(size: int, widening: float = 1.0) -> np.ndarray:
        cluster = rng.integers(0, 5, size)
        return centres[cluster] + widening * np.einsum("nij,nj->ni", shapes[cluster], rng.normal(size=(size, dim)))

    usual = draw(5000)
    anomalies = {
        "local": draw(250, 2.5),
        "global": rng.uniform(usual.min(axis=0), usual.max(axis=0), (250, dim)),
        "clustered": 2 * centres[0] + 0.2 * rng.normal(size=(250, dim)),
        "dependency": rng.permuted(usual, axis=0)[:250],
    }
    return joined(usual, anomalies[kind])


def made_sets(rng: np.random.Generator) -> Iterator[tuple[str, list[Labelled]]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield f"{name}, one class", one_class_sets(*getattr(datasets, f"load_{name}")(return_X_y=True), rng)
    for kind in ("local", "global", "clustered", "dependency"):
        yield kind, [planted(kind, dim, rng) for dim in (2, 3, 5, 12, 30)]


def fed(points: np.ndarray) -> DensityStream:
    stream = DensityStream()
    stream.update(points)
    return stream


def areas(points: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Our ROC AUC and Isolation Forest's, fitted on all rows without labels."""
    results = []
    for seed in range(SHUFFLES):
        shuffled = rng.permutation(points)
        theirs = -IsolationForest(random_state=seed).fit(shuffled).score_samples(points)
        results.append([roc_auc_score(labels, scores) for scores in (fed(shuffled).anomaly(points), theirs)])
    return np.mean(results, axis=0)


def speed(name: str, points: np.ndarray) -> None:
    """The peer scores one point a call, and is given them as ready-made lists."""
    stream, queries = fed(points), np.ascontiguousarray(points[:TIMED])
    stream.anomaly(queries[:1])
    forest, lists = rcf3.OnlineIForest(points.shape[1], seed=0), queries.tolist()
    for point in lists:
        forest.update(point)
    times = [
        (seconds(lambda: stream.anomaly(queries)), seconds(lambda: [forest.score(point) for point in lists]))
        for _ in range(9)
    ]
    ours, theirs = len(queries) / np.min(times, axis=0) / 1e6
    row(name, points.shape[1], ours, theirs, ours / theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    folder = parser.parse_args().data
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    rng = np.random.default_rng(1)
    files = sorted(folder.glob("*.npz")) if folder else []
    real = {path.stem: (np.load(path)["X"], np.load(path)["y"]) for path in files}

    for groups in (list(made_sets(rng)), [(name, [labelled]) for name, labelled in real.items()]):
        if groups:
            heading("ROC AUC", "pavestream", "Isolation Forest")
            means = {name: np.mean([areas(*labelled, rng) for labelled in sets], axis=0) for name, sets in groups}
            for name, pair in {**means, "mean": np.mean(list(means.values()), axis=0)}.items():
                row(name, *(f"{area:.3f}" for area in pair))

    heading("data", "columns", "million scores a second", "OnlineIForest", "ratio")
    for dim in (2, 10, 100):
        speed("normal", rng.normal(size=(100_000, dim)))
    for name, (points, _) in real.items():
        speed(name, rng.permutation(points))


if __name__ == "__main__":
    main()
