"""The answers to queries, frozen at one moment of a stream."""

import threading
from typing import Any

import numpy as np

from pavestream.estimate.density import fit_density
from pavestream.numerics.arrays import Floats, frozen
from pavestream.rodeo import Rodeo, RodeoResult
from pavestream.schema import Schema
from pavestream.summary.summary import Summary


class Estimate:
    """A density fitted to the first `count` points of a stream. It never changes, and threads may share it."""

    def __init__(self, summary: Summary, schema: Schema) -> None:
        self.schema = schema
        self.count = summary.totals.count
        self.weight = summary.totals.weight
        self._density = fit_density(summary)
        self._sample = summary.sample.rows
        self._bounds = summary.bounds
        self._rodeo: Rodeo | None = None
        self._preparing = threading.Lock()

    def nbytes_beside(self, summary: Summary) -> int:
        """Memory that is not shared with a summary, as the sample is until the summary next thins it."""
        shared = np.may_share_memory(self._sample.view()[0], summary.sample.rows.view()[0])
        sample = 0 if shared else self._sample.nbytes
        return self._density.nbytes + sample + (self._rodeo.nbytes if self._rodeo else 0)

    def logpdf(self, points: Any) -> Floats:
        """The log density at each of m points; shape (m,). Finite everywhere within the declared bounds."""
        return self._density.logpdf(self.schema.queries(points))

    def pdf(self, points: Any) -> Floats:
        """The density at each of m points; shape (m,). It integrates to one."""
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(points))

    def rodeo(self, points: Any) -> RodeoResult:
        """Run the local rodeo at each of m points: which columns matter there, and at what bandwidths."""
        queries = self.schema.queries(points)
        with self._preparing:
            if self._rodeo is None:
                sample, weights = self._sample.view()
                self._rodeo = Rodeo(frozen(sample), frozen(weights), self._bounds)
        return self._rodeo.run(queries)
