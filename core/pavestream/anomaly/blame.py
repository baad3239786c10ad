"""Dividing a point's strangeness among its columns."""

import numpy as np

from pavestream.anomaly.anchors import second_least
from pavestream.anomaly.model import Model, Workspace, measure, workspace
from pavestream.numerics.arrays import Floats, Singles
from pavestream.numerics.jit import inline, kernel


def blame(model: Model, points: Floats) -> Floats:
    """Shares (m, d) that sum to one for each point. Each term is divided as its square distance is."""
    shares = np.zeros(points.shape)
    _blame_all(model, points, model.scratch(), np.zeros(points.shape[1]), shares)
    return shares


@kernel
def _blame_all(model: Model, points: Floats, scratch: Singles, parts: Floats, shares: Floats) -> None:
    work = workspace(model, scratch)
    for i in range(len(points)):
        remote, isolated, off_ridge, _ = measure(model, points[i], work)
        total = remote + isolated + off_ridge
        if total == 0:
            shares[i].fill(1 / len(parts))
            continue
        for group in range(len(work.nearest)):
            _add_offset(model.anchors, work, group, parts)
        _pay(remote / total, parts, shares[i])
        if isolated > 0:
            second, group = second_least(work.nearest), 0
            while work.nearest[group] != second:
                group += 1
            _add_offset(model.anchors, work, group, parts)
            _pay(isolated / total, parts, shares[i])
        if off_ridge > 0:
            _add_residuals(model.ridge, work.whitened, parts)
            _pay(off_ridge / total, parts, shares[i])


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
def _pay(amount: float, parts: Floats, shares: Floats) -> None:
    """Add `amount` to the shares in proportion to the parts, and clear those."""
    total = 0.0
    for j in range(len(parts)):
        total += parts[j]
    for j in range(len(parts)):
        shares[j] += amount * parts[j] / total if total else 0.0
        parts[j] = 0.0
