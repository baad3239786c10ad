"""A closer look at ranges whose samples are thin, through points that stand in for their cells.

Cells blur what lies within them, and blur two ranges alike only if both were paved to the same size. So the real
points have the last word: a finding counts only as far as they bear it out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pavestream.compare.analysis import Analysis
from pavestream.compare.pool import Side
from pavestream.compare.results import Distance
from pavestream.histogram.standins import stand_ins
from pavestream.numerics.chance import generator
from pavestream.numerics.resolution import resolution
from pavestream.query.arguments import Axis
from pavestream.summary.cells import WEIGHT
from pavestream.summary.lattice import GAP, ORIGIN, STEP, UPPER

_Answer = TypeVar("_Answer", bound=Distance)

_MOST_ROWS, _MOST_NUMBERS = 1 << 15, 1 << 18  # of each side
_BEHIND_EACH = 4  # real points for a stand-in, so that their own noise does not pass for a change
_SHARE = 0.25  # of the chance of a false alarm


def examine(
    question: Callable[[Analysis], _Answer], sides: tuple[Side, Side], names: Sequence[Axis], level: float
) -> _Answer:
    if not (rows := _rows_wanted(sides)):
        return question(Analysis(sides, names, level))
    real = Analysis(sides, names, level, 1 - _SHARE)
    if real.inflation.max() > 1:  # stand-ins would pass for independent points
        return question(real)
    finer = Analysis(_stand_ins(sides, rows), names, level, _SHARE, real.pool)
    seen, closer = real.distance(), finer.distance()
    found = question(finer if closer.significant and not seen.significant else real)
    doubt = math.hypot(seen.standard_error, closer.standard_error)
    blurred = seen.significant and seen.total_variation > closer.total_variation + 2 * doubt
    best = seen if blurred or closer.total_variation > finer.confirmed + 3 * doubt else closer
    return replace(
        found,
        total_variation=best.total_variation,
        hellinger=best.hellinger,
        standard_error=best.standard_error,
        p_value=min(seen.p_value, closer.p_value),
    )


def _rows_wanted(sides: tuple[Side, Side]) -> int:
    """How many stand-ins each side gets; none unless they would tell much more than the samples."""
    one, other = (side.paved for side in sides)
    if not (one and other and 0.5 <= one.room / other.room <= 2):
        return 0
    rows = min(min(one.size, other.size) / _BEHIND_EACH, _MOST_ROWS, _MOST_NUMBERS / sides[0].points.shape[1])
    return int(rows) if rows >= 2 * min(side.size for side in sides) else 0


def _stand_ins(sides: tuple[Side, Side], rows: int) -> tuple[Side, Side]:
    """Within cells, both sides take the shape of the two samples together, so that its noise cancels."""
    points = np.concatenate([side.points for side in sides])
    weights = np.concatenate([side.weights / side.weights.sum() for side in sides])
    frame = np.ones((points.shape[1], UPPER + 1))
    frame[:, [STEP, ORIGIN, GAP]] = [resolution(values) for values in np.sort(np.ascontiguousarray(points.T), axis=1)]

    def draw(key: int) -> Side:
        paved = sides[key].paved
        assert paved
        cells = paved.cells()
        counts = np.diff(np.rint((cells[:, WEIGHT] / cells[:, WEIGHT].sum()).cumsum() * rows), prepend=0).astype(int)
        random, drawn = generator(9, key), np.empty((len(frame), counts.sum()))
        stand_ins(cells[counts > 0], counts[counts > 0], (points, weights), frame, random, drawn)
        return Side(random.permutation(drawn.T), np.ones(drawn.shape[1]))

    return draw(0), draw(1)
