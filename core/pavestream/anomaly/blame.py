"""Dividing a point's strangeness among its columns."""

import numpy as np

from pavestream.anomaly.anchors import second_least
from pavestream.anomaly.model import Model, Workspace, measure, workspace
from pavestream.numerics.arrays import Floats, Singles
from pavestream.numerics.jit import inline, kernel


def blame(model: Model, points: Floats) -> Floats:
    """Shares (m, d) that sum to one for each point. They divide the square distance of its leading term."""
    shares = np.zeros(points.shape)
    _blame_all(model, points, model.scratch(), shares)
    return shares


@kernel
def _blame_all(model: Model, points: Floats, scratch: Singles, shares: Floats) -> None:
    work = workspace(model, scratch)
    for i in range(len(points)):
        remote, isolated, off_ridge, _ = measure(model, points[i], work)
        if off_ridge > max(remote, isolated) and len(model.ridge) > 1:
            _add_residuals(model.ridge, work.whitened, shares[i])
        elif isolated > remote:
            second, group = second_least(work.nearest), 0
            while work.nearest[group] != second:
                group += 1
            _add_offset(model.anchors, work, group, shares[i])
        if _total(shares[i]) == 0:  # remoteness leads, or the term that does is 0
            for group in range(len(work.nearest)):
                _add_offset(model.anchors, work, group, shares[i])
        _normalise(shares[i])


@inline
def _add_offset(anchors: Singles, work: Workspace, group: int, parts: Floats) -> None:
    """Add the square offset, in each column, from the nearest anchor of a group."""
    anchor = group
    while work.squares[anchor] != work.nearest[group]:
        anchor += len(work.nearest)
    for j in range(len(parts)):
        parts[j] += np.float64(work.position[j] - anchors[j, anchor]) ** 2


@inline
def _add_residuals(ridge: Singles, whitened: Singles, parts: Floats) -> None:
    """Add the square of each column's standardised residual, given all the other columns."""
    for j in range(len(parts)):
        pull = precision = 0.0
        for i in range(j, len(parts)):
            entry = np.float64(ridge[i, j])
            pull += entry * whitened[i]
            precision += entry * entry
        parts[j] += pull * pull / precision


@inline
def _normalise(parts: Floats) -> None:
    total = _total(parts)
    for j in range(len(parts)):
        parts[j] = parts[j] / total if total else 1 / len(parts)


@inline
def _total(parts: Floats) -> float:
    total = 0.0
    for j in range(len(parts)):
        total += parts[j]
    return total
