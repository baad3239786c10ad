"""Known densities, for measuring the error of an estimate. The tests use them too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats


@dataclass(frozen=True)
class Known:
    dim: int
    sample: Callable[[int, np.random.Generator], np.ndarray]
    logpdf: Callable[[np.ndarray], np.ndarray]


def l1_error(estimated: np.ndarray, true: np.ndarray) -> float:
    """The L1 distance (0 to 2) of a normalised estimate, from log densities at fresh draws of the truth."""
    return float(-2 * np.expm1(np.minimum(estimated - true, 0)).mean())


def from_scipy(law, dim: int = 1) -> Known:
    return Known(
        dim,
        lambda n, rng: law.rvs(n, random_state=rng).reshape(n, dim),
        lambda x: np.reshape(law.logpdf(x if dim > 1 else x[:, 0]), -1),
    )


def gaussian(dim: int) -> Known:
    return from_scipy(stats.multivariate_normal(np.zeros(dim)), dim)


def product(*parts) -> Known:
    """Independent parts, side by side; each is Known or a one-dimensional SciPy law."""
    parts = [part if isinstance(part, Known) else from_scipy(part) for part in parts]
    ends = np.cumsum([part.dim for part in parts])
    return Known(
        int(ends[-1]),
        lambda n, rng: np.hstack([part.sample(n, rng) for part in parts]),
        lambda x: sum(p.logpdf(x[:, end - p.dim : end]) for p, end in zip(parts, ends, strict=True)),
    )


def mixture(weights, parts) -> Known:
    parts = [part if isinstance(part, Known) else from_scipy(part) for part in parts]

    def sample(n, rng):
        counts = rng.multinomial(n, weights)
        return rng.permutation(np.vstack([p.sample(k, rng) for p, k in zip(parts, counts, strict=True) if k]))

    def logpdf(x):
        return special.logsumexp([p.logpdf(x) for p in parts], axis=0, b=np.reshape(weights, (-1, 1)))

    return Known(parts[0].dim, sample, logpdf)


def clusters(dim: int, count: int, seed: int, spread: float = 2.0) -> Known:
    """Gaussians at random places and angles, with deviations between 0.15 and 1."""
    rng = np.random.default_rng(seed)
    weights, centres = rng.dirichlet([4.0] * count), rng.normal(0, spread, (count, dim))
    parts = []
    for centre in centres:
        axes = np.linalg.qr(rng.normal(size=(dim, dim)))[0] * np.exp(rng.uniform(np.log(0.15), 0, dim))
        parts.append(from_scipy(stats.multivariate_normal(centre, axes @ axes.T), dim))
    return mixture(weights, parts)


def warped(base: Known, forward, backward, log_jacobian=lambda x: 0.0) -> Known:
    """The law of forward(z) for z from `base`; `log_jacobian` is that of `backward`."""
    return Known(
        base.dim,
        lambda n, rng: forward(base.sample(n, rng)),
        lambda x: base.logpdf(backward(x)) + log_jacobian(x),
    )


def reordered(base: Known, order) -> Known:
    return warped(base, lambda z: z[:, order], lambda x: x[:, np.argsort(order)])


def banana() -> Known:
    return warped(
        product(stats.norm(), stats.norm(0, 0.4)),
        lambda z: z + [0, 0.6] * z[:, :1] ** 2,
        lambda x: x - [0, 0.6] * x[:, :1] ** 2,
    )


def chain(dim: int) -> Known:
    """Each axis follows a sine of the one before it."""

    def forward(z):
        for j in range(1, dim):
            z[:, j] = 0.5 * z[:, j] + np.sin(1.5 * z[:, j - 1])
        return z

    def backward(x):
        return np.column_stack([x[:, 0], 2 * (x[:, 1:] - np.sin(1.5 * x[:, :-1]))])

    return warped(gaussian(dim), forward, backward, lambda x: (dim - 1) * np.log(2))


def funnel(dim: int) -> Known:
    """The first axis sets the scale of the others."""

    def stretch(x, sign):
        return np.column_stack([x[:, 0], x[:, 1:] * np.exp(sign * x[:, :1])])

    return warped(gaussian(dim), lambda z: stretch(z, 1), lambda x: stretch(x, -1), lambda x: (1 - dim) * x[:, 0])


def ring() -> Known:
    return warped(
        product(stats.gamma(100, scale=0.01), stats.vonmises(1.0)),
        lambda z: z[:, :1] * np.column_stack([np.cos(z[:, 1]), np.sin(z[:, 1])]),
        lambda x: np.column_stack([np.hypot(*x.T), np.arctan2(x[:, 1], x[:, 0])]),
        lambda x: -np.log(np.hypot(*x.T)),
    )


def ball(dim: int) -> Known:
    def sample(n, rng):
        z = rng.normal(size=(n, dim + 2))
        return z[:, :dim] / np.linalg.norm(z, axis=1, keepdims=True)

    log_volume = dim / 2 * np.log(np.pi) - special.gammaln(dim / 2 + 1)
    return Known(dim, sample, lambda x: np.where((x**2).sum(axis=1) <= 1, -log_volume, -np.inf))


def simplex(alphas) -> Known:
    return Known(
        len(alphas) - 1,
        lambda n, rng: rng.dirichlet(alphas, n)[:, :-1],
        lambda x: stats.dirichlet.logpdf(x.T, alphas),
    )


def _fading(dim: int, correlation: float) -> np.ndarray:
    return correlation ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))


def student(dim: int, freedom: float) -> Known:
    return from_scipy(stats.multivariate_t(np.zeros(dim), _fading(dim, 0.5), df=freedom), dim)


def log_normal(dim: int) -> Known:
    base = from_scipy(stats.multivariate_normal(np.zeros(dim), 0.5 * _fading(dim, 0.6)), dim)
    return warped(base, np.exp, np.log, lambda x: -np.log(x).sum(axis=1))


# The cases on which the targets were set.
STANDARD = {
    "gauss2": gaussian(2),
    "mix2": clusters(2, 8, seed=1),
    "banana2": banana(),
    "heavy3": product(stats.lognorm(1.0), stats.t(3), stats.expon()),
    "mix5": clusters(5, 8, seed=2),
    "banana6": product(banana(), banana(), banana()),
    "gauss10": gaussian(10),
    "mix10": clusters(10, 8, seed=3),
    "sparse20": reordered(
        product(clusters(3, 5, seed=7), *[stats.uniform()] * 17),
        np.insert(np.arange(3, 20), [2, 8, 15], [0, 1, 2]),
    ),
}

FURTHER = {
    "claw1": mixture([0.5] + [0.1] * 5, [stats.norm(), *(stats.norm(k / 2 - 1, 0.1) for k in range(5))]),
    "steps1": mixture([0.5, 0.3, 0.2], [stats.uniform(0, 4), stats.uniform(1, 0.5), stats.expon(5)]),
    "ring2": ring(),
    "scales2": mixture(
        [0.4, 0.3, 0.3],
        [product(stats.norm(k, 30.0**-k), stats.norm(500 * k, 1e3 * 30.0**-k)) for k in range(3)],
    ),
    "ball3": ball(3),
    "funnel3": funnel(3),
    "lognormal4": log_normal(4),
    "simplex5": simplex([1, 1, 2, 2, 4, 6]),
    "student5": student(5, 3),
    "chain6": chain(6),
    "mix8x24": clusters(8, 24, seed=11, spread=1.5),
    "student12": student(12, 5),
    "mix16": clusters(16, 6, seed=12, spread=0.5),
    "skewed20": product(*(stats.gamma(1 + k / 2, scale=10.0 ** (k % 5 - 2)) for k in range(20))),
}
