"""A fitted histogram."""

from typing import Any

import numpy as np
from scipy import special

from pavestream.errors import InputError
from pavestream.histogram.counts import Counts, sum_down
from pavestream.histogram.points import Points
from pavestream.histogram.posterior import Diagnostics
from pavestream.mapped.overlay import Mapped
from pavestream.mapped.partition import Partition
from pavestream.mapped.paving import MappedPaving
from pavestream.numerics.arrays import Floats, Ints, frozen
from pavestream.numerics.threads import in_chunks
from pavestream.query.arguments import read_share
from pavestream.schema import Schema
from pavestream.summary.tree import Tree

_NEGLIGIBLE = 1e-4  # share of the averaged histograms
_LEAVES_AT_ONCE = 2048


class Histogram(MappedPaving):
    """A histogram, or an average of several. Its arithmetic gives plain mapped pavings.

    Attributes:
        method: that fitted it.
        count: of the stream when it was fitted.
        exact: whether it counted the stream's own points, and not stand-ins for some.
        counts: the weight in each leaf.
        diagnostics: of the chains, if it is a posterior mean.
    """

    method: str
    count: int
    span: tuple[float, float] | None
    diagnostics: Diagnostics | None

    def __init__(self, tree: Counts, split: Floats, units: Floats, points: Points, schema: Schema) -> None:
        """`split` is the share of the averaged histograms in which each node of `tree` is split."""
        nodes = tree.nodes
        self._share = np.append(1.0, split[nodes["parent"][1:]]) - split  # of those in which it is a leaf
        inner, leaves = np.flatnonzero(split), np.flatnonzero((self._share > 0) & (split == 0))
        numbers = np.empty(len(nodes), np.uint32)
        numbers[np.append(inner, leaves)] = np.arange(len(inner) + len(leaves))
        axes, children = tree.axes[nodes["depth"][inner]], numbers[nodes["left"][inner, None] + [0, 1]]
        partition = Partition(tree.box, units, Tree(axes.astype(np.uint32), nodes["plane"][inner], children))
        mass = self._share * nodes["count"] / nodes["count"][0]
        sum_down(nodes, mass, 0.5)
        with np.errstate(all="ignore"):
            values = np.where(mass[leaves] > 0, mass[leaves] / partition.volume, 0.0)
        self.schema, self._mapped, self._error = schema, Mapped(partition, frozen(values)), 0.0
        if not abs(self.integral() - 1) < 1e-9:
            raise InputError("the volumes of the cells lie beyond float64: rescale the columns, or declare bounds")
        self._parent, self._count, self._leaves = nodes["parent"].copy(), nodes["count"].copy(), leaves
        depth = self._share * nodes["depth"]
        sum_down(nodes, depth, 1.0)
        self._axes, self._usual_depth = tree.axes, depth[leaves]
        self.exact, self.counts = points.exact, frozen(self._count[leaves] * points.unit)

    @classmethod
    def _of(cls, mapped: Mapped, schema: Schema, error: float) -> Any:
        return MappedPaving._of(mapped, schema, error)

    def interval(self, points: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for the density at each of m points; shapes (m,).

        It is `cell_interval`, widened by how much the density varies within the cell.
        """
        queries = self.schema.queries(points)
        (lower, upper), density = self.cell_interval(queries, level), self.pdf(queries)
        with np.errstate(all="ignore"):
            reach = special.ndtri((1 + level) / 2) * self._variation(queries, density)
            below, above = (np.exp(np.hypot(np.log(end / density), reach)) for end in (lower, upper))
            return np.where(density > 0, density / below, 0.0), np.where(
                density > 0, np.nan_to_num(density * above), upper
            )

    def cell_interval(self, points: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """The ends of a credible interval for the mean density of each point's cell; shapes (m,).

        It allows for the choice of the paving, in an average, and for the noise in the cell's count.
        """
        share = read_share(level, "level", ends=False)
        leaves, back = np.unique(self._leaf_at(self.schema.queries(points)), return_inverse=True)
        parts = in_chunks(lambda some: self._mass_interval(leaves[some], share), len(leaves), _LEAVES_AT_ONCE)
        with np.errstate(all="ignore"):
            lower, upper = np.where(leaves >= 0, np.hstack(parts) / self.volume[leaves], 0.0)[:, back]
        return lower, upper

    def _leaf_at(self, points: Floats) -> Ints:
        """-1 is outside the root."""
        return self._mapped.partition.look_up(points, np.arange(1.0, self.leaves + 1)).astype(np.int64) - 1

    def _variation(self, points: Floats, density: Floats) -> Floats:
        """The standard deviation of the log density in a cell of the usual depth, from the slopes to the next cells."""
        depths, squares = np.rint(self._usual_depth[self._leaf_at(points)]).astype(np.int64), np.zeros(len(points))
        one_point = np.exp2(depths - np.log2(np.ptp(self.root, axis=1)).sum()) / self._count[0]
        for axis in np.unique(self._axes[: depths.max(initial=0)]):
            low, high = self.root[axis]
            width, moved = np.ldexp(high - low, -np.flatnonzero(self._axes == axis).searchsorted(depths)), points.copy()
            for beside in (points[:, axis] - width, points[:, axis] + width):
                moved[:, axis] = beside
                there = self._mapped.partition.look_up(frozen(moved), self.values)
                rise = np.log((there + one_point) / (density + one_point))
                squares += np.where((low <= beside) & (beside <= high), rise**2, 0)
        return np.sqrt(squares / 2 / 12)  # the mean of two sides; a place in a cell has a variance of 1/12

    def _mass_interval(self, leaves: Ints, level: float) -> Floats:
        """Quantiles of a mixture over each leaf's ancestors, of the betas that bound a binomial share."""
        nodes, owners, entries = self._leaves[leaves], np.arange(len(leaves)), list[Ints]()
        while len(nodes) or not entries:
            likely = self._share[nodes] > _NEGLIGIBLE
            entries.append(np.array([owners[likely], nodes[likely], np.full(likely.sum(), len(entries))]))
            nodes, owners = self._parent[nodes[nodes > 0]], owners[nodes > 0]
        owner, node, height = np.hstack(entries)
        inside, share = self._count[node], self._share[node] / np.bincount(owner, self._share[node])[owner]
        outside, ends = np.maximum(self._count[0] - inside, 0), np.empty((2, len(leaves)))
        for upper, wanted in enumerate(((1 - level) / 2, (1 + level) / 2)):
            a, b = np.maximum(inside + upper, 1e-300), np.maximum(outside + 1 - upper, 1e-300)
            low, high = np.full(len(leaves), -1100.0), np.zeros(len(leaves))  # log2 of the leaf's mass
            for _ in range(28):
                middle = (low + high) / 2
                below = special.betainc(a, b, np.exp2(np.clip(middle[owner] + height, -1000, 0)))
                enough = np.bincount(owner, share * below, len(leaves)) >= wanted
                low, high = np.where(enough, low, middle), np.where(enough, middle, high)
            ends[upper] = np.exp2(high if upper else low)
        return ends
