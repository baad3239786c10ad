"""A logarithmic scale for a column that spans orders of magnitude, wherever its origin lies."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats, frozen

_FEWEST = 64  # values
_MARKS = np.array([0.05, 0.275, 0.5, 0.725, 0.95])
_SKEW = 10.0  # the long half over the short one, as in a log-normal law whose middle 98% span nearly 3 powers of ten
_SPAN = 100  # the least range, in units of softness
_TAIL = 0.001  # the share on each side that has no say in where the pole lies
_SOFTER = 8  # times nearer to the pole than that share, the scale turns linear
_LARGEST = np.finfo(float).max


class Bend(NamedTuple):
    """The map asinh((x - pole) / softness), which is a logarithm of the distance from the pole, but finite at it."""

    pole: float
    softness: float

    def forward(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((values - self.pole) / self.softness, -_LARGEST, _LARGEST))

    def length(self, values: Floats) -> Floats:
        """That of one unit of the scale, at these values."""
        with np.errstate(over="ignore"):
            return np.minimum(np.hypot(values - self.pole, self.softness), _LARGEST)


Bends = dict[int, Bend]  # by column


def find_bends(drawn: Floats) -> Bends:
    """From (n, d) equally weighted rows."""
    return {j: bend for j, column in enumerate(np.sort(drawn.T)) if (bend := _find_bend(column))}


def bent(bends: Bends, points: Floats) -> Floats:
    """(n, d) points on these scales; the same array if there are none."""
    if not bends:
        return points
    points = points.copy()
    for j, bend in bends.items():
        points[:, j] = bend.forward(points[:, j])
    return frozen(points)


@np.errstate(all="ignore")
def _find_bend(ordered: Floats) -> Bend | None:
    """None unless the sorted values thin out steadily from one end.

    So a far cluster or a share of outliers bends nothing. The pole is halfway to that of a log-normal law through three
    quantiles, since one that lay too far out would hide the values nearest to it.
    """
    if len(ordered) < _FEWEST:
        return None
    marks = ordered[np.rint(_MARKS * (len(ordered) - 1)).astype(int)]
    if mirrored := marks[2] - marks[0] > marks[4] - marks[2]:
        ordered, marks = -ordered[::-1], -marks[::-1]
    gaps = np.diff(marks)
    if not ((np.diff(gaps) > 0).all() and gaps[2:].sum() > _SKEW * gaps[:2].sum()):
        return None
    ordered = ordered[ordered >= marks[0] - gaps[:2].sum()]  # without values that stand for "missing"
    tail = int(_TAIL * len(ordered))
    low, middle, high = ordered[tail], marks[2], ordered[-1 - tail]
    ratio = (high - middle) / (middle - low)
    beyond = (middle - low) / max(ratio - 1, 1) / 2
    softness = max(beyond / _SOFTER, ordered[np.searchsorted(ordered, low, "right")] - low)  # or ties would stand apart
    pole = beyond - low if mirrored else low - beyond
    spans = high > marks[4] and high - low > _SPAN * softness
    return Bend(float(pole), float(softness)) if spans and np.isfinite([pole, ratio, 1 / softness]).all() else None
