"""Anomaly scores that are ranks within the stream."""

from pavestream.anomaly.blame import blame
from pavestream.anomaly.model import fit_model, strangeness
from pavestream.anomaly.ranks import fit_ranks, rank
from pavestream.anomaly.split import split
from pavestream.numerics.arrays import Floats
from pavestream.numerics.bend import bent, find_bends
from pavestream.numerics.blas import one_blas_thread

_DRAWN = 2048  # rows that show which columns need a logarithmic scale


class Scorer:
    """Of fresh points from the sample's own law, a share p scores above 1 - p.

    It is a function of the finite points (n, d) and their positive weights (n,), and keeps at most `memory`
    bytes, from 16 KiB. It never changes, and threads may share it. Queries are read-only, finite and C-ordered.
    """

    @one_blas_thread
    def __init__(self, points: Floats, weights: Floats, memory: int) -> None:
        taught, held = split(points, weights)
        self._bends = find_bends(taught.points[taught.draw(_DRAWN)])
        taught, held = (each._replace(points=bent(self._bends, each.points)) for each in (taught, held))
        self._model = fit_model(taught, held, bent(self._bends, points), memory - memory // 4)
        self._ranks = fit_ranks(strangeness(self._model, held.points), held.weights, memory // 4)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self._model, self._ranks.knots, self._ranks.levels))

    def score(self, queries: Floats) -> Floats:
        """For each of (m, d) points, the share of the stream that is less unusual, with ties counted as half."""
        values = strangeness(self._model, bent(self._bends, queries))
        rank(*self._ranks, values)
        return values

    def explain(self, queries: Floats) -> Floats:
        """Each column's share in what makes each of (m, d) points unusual; shape (m, d), and rows sum to one."""
        return blame(self._model, bent(self._bends, queries))
