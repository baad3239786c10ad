"""The default rodeo, slow and obvious: float64, plain weights, every row at every step.

It covers columns that are not rounded and have no strays, and queries within their range.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats


class Answer(NamedTuple):
    bandwidths: np.ndarray
    relevant: np.ndarray
    logpdf: float
    effective_size: float


def baseline_moments(position, bandwidths):
    """The mass of the kernel within [0, 1], and the means of u and of u^2 there."""
    low, high = -position / bandwidths, (1 - position) / bandwidths
    at_low, at_high = np.exp(-(np.array([low, high]) ** 2) / 2) / np.sqrt(2 * np.pi)
    mass = stats.norm.cdf(high) - stats.norm.cdf(low)
    return mass, (at_low - at_high) / mass, 1 - (high * at_high - low * at_low) / mass


def squared_scores(points, weights, position, bandwidths):
    """(Z_j / s_j)^2 for the derivatives in each bandwidth, and for those in each coordinate."""
    u = (points - position) / bandwidths
    kernel = (weights * np.exp(-(u**2).sum(axis=1) / 2))[:, None]
    _, mean, mean_square = baseline_moments(position, bandwidths)
    return [
        terms.mean(axis=0) ** 2 / (terms.var(axis=0) / len(points) + 1e-300)
        for terms in (kernel * (u**2 - mean_square), kernel * (u - mean))
    ]


def search(points, weights, position):
    dimension = len(position)
    threshold = 2 * np.log(weights.sum() ** 2 / (weights**2).sum() * dimension)
    strict = threshold + 2 * np.log(6)
    start = np.full(dimension, max(1, np.sqrt(dimension) / 4))
    bandwidths, relevant = start.copy(), np.zeros(dimension, bool)

    for tested, limit in (start, threshold), (start / 2, strict), (start / 4, strict):
        scores, slopes = squared_scores(points, weights, position, tested)
        bandwidths = np.where(scores > limit, 0.8 * tested, bandwidths)
        relevant |= (scores > limit) | (slopes > strict)

    while True:
        moving = (squared_scores(points, weights, position, bandwidths)[0] > threshold) & (bandwidths > 1e-4)
        bandwidths = np.where(moving, np.maximum(0.8 * bandwidths, 1e-4), bandwidths)
        relevant |= moving
        if moving.any():
            continue
        offers = []
        for j in range(dimension):
            probed = bandwidths.copy()
            for _ in range(6):
                probed[j] /= 2
                score = squared_scores(points, weights, position, probed)[0][j]
                if score > threshold and probed[j] >= 1e-4:
                    offers.append((score, j, probed[j]))
                    relevant[j] = True
                    break
        if not offers:
            return bandwidths, relevant
        _, j, bandwidths[j] = max(offers)


def rodeo(points, weights, query):
    padding = np.ptp(points, axis=0) / (len(points) - 1)
    low, width = points.min(axis=0) - padding, np.ptp(points, axis=0) + 2 * padding
    points, position = (points - low) / width, (query - low) / width
    bandwidths, relevant = search(points, weights, position)

    narrow = bandwidths[relevant]
    u = (points - position)[:, relevant] / narrow
    mass, _, mean_square = baseline_moments(position[relevant], narrow)
    kernel = weights * (stats.norm.pdf(u) / narrow / mass).prod(axis=1)
    bias = (kernel @ (u**2 - mean_square)).sum() / kernel.sum() / 2
    logpdf = np.log(kernel.sum() / weights.sum()) - bias - np.log(width).sum()
    return Answer(bandwidths * width, relevant, logpdf, kernel.sum() ** 2 / (kernel**2).sum())
