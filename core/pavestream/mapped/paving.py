"""The public type: a paved function that answers the verbs of a density too."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from pavestream.errors import InputError
from pavestream.mapped import arithmetic, codec, export
from pavestream.mapped.algebra import PavedFunction, check_error, read_limits
from pavestream.mapped.approximate import Target, approximate
from pavestream.mapped.kde import kde_bandwidth, pave_kde, shares_of
from pavestream.mapped.overlay import Mapped
from pavestream.mapped.partition import MAX_LEAVES, read_root
from pavestream.mapped.points import read_points, refine
from pavestream.mapped.project import project
from pavestream.mapped.regular import read_units, root_for
from pavestream.numerics.arrays import Floats, frozen, within
from pavestream.query.arguments import (
    name_of,
    read_box,
    read_count,
    read_given,
    read_marginal,
    read_seed,
    read_share,
    read_shares,
)
from pavestream.query.results import Coverage


class MappedPaving(PavedFunction):
    """A piecewise-constant function, such as a histogram.

    `pdf`, `integral`, `marginal` and `slice` take the values as they are. The verbs of a distribution (`probability`,
    `sample`, `coverage`, `conditional`, `mean`, ...) take them in proportion, and need them finite and not negative.
    """

    @classmethod
    def from_points(
        cls,
        points: Any,
        size: Any,
        weights: Any = None,
        *,
        root: Any = None,
        columns: Sequence[str] | None = None,
        max_leaves: int = MAX_LEAVES,
    ) -> Self:
        """Weight per volume, in cells no longer than `size` wherever there are points. It integrates to their weight.

        Pavings of one size have the same cells, with the same root or with none given, so they add exactly.
        """
        batch = read_points(points, weights, columns)
        units = read_units(size, batch.points.shape[1], "size")
        box = root_for(batch.points, least=units) if root is None else read_root(root)
        if len(box) != len(units):
            raise InputError(f"the points have {len(units)} columns, but the root has {len(box)}")
        for row in np.flatnonzero(~within(batch.points, box))[:1]:
            raise InputError(f"the point {batch.points[row].tolist()} lies outside the root")
        partition = refine(batch.points, box, units, read_limits(None, max_leaves)[1])
        weight = np.bincount(partition.leaves_of(batch.points), batch.weights, partition.splits + 1).astype(float)
        values = arithmetic.apply(np.divide, weight, partition.volume)
        if not np.allclose(arithmetic.times(values, partition.volume), weight, rtol=1e-9, atol=0):
            raise InputError("the volumes of the cells lie beyond float64: rescale the columns, or drop far outliers")
        return cls._of(Mapped(partition, values), batch.schema, 0.0)

    @classmethod
    def from_function(
        cls,
        function: Callable[[Floats], Any],
        root: Any,
        tolerance: float | None = None,
        *,
        near: Any = None,
        units: Any = None,
        columns: Sequence[str] | None = None,
        max_leaves: int = MAX_LEAVES,
        seed: Any = 0,
    ) -> Self:
        """A function from points (m, d) to values (m,), to within the relative L1 error `tolerance` on the root.

        Points `near` its peaks make sure that narrow ones are found. The units are by default the root's sides.
        """
        box, (aim, most) = read_root(root), read_limits(tolerance, max_leaves)
        whole = cls(box, box[:, 1] - box[:, 0] if units is None else units, [0], [0], columns)
        guides = whole.schema.queries([] if near is None else near)
        target = Target(function, box, whole.units, lambda: guides[within(guides, box)], False)
        mapped, error = approximate(target, aim, most, read_seed(seed))
        check_error(error, tolerance, len(mapped.values))
        return whole._like(mapped, error)

    @classmethod
    def from_kde(
        cls,
        points: Any,
        bandwidth: Any = None,
        tolerance: float | None = None,
        *,
        weights: Any = None,
        columns: Sequence[str] | None = None,
        max_leaves: int = MAX_LEAVES,
    ) -> Self:
        """The Gaussian kernel estimate of the points, to within the L1 error `tolerance`. It integrates to one.

        `bandwidth` is the kernel's standard deviation, for all columns or for each; by default `kde_bandwidth`.
        """
        batch, (aim, most) = read_points(points, weights, columns), read_limits(tolerance, max_leaves)
        chosen = kde_bandwidth(batch.points, batch.weights) if bandwidth is None else bandwidth
        widths = read_units(chosen, batch.points.shape[1], "bandwidth")
        mapped, error = pave_kde(batch.points, shares_of(batch.points, batch.weights), widths, aim, most)
        check_error(error, tolerance, len(mapped.values))
        return cls._of(mapped, batch.schema, error)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        read, error = codec.decode(data, MappedPaving)
        return cls._of(read._mapped, read.schema, error)

    def to_bytes(self) -> bytes:
        return codec.encode(self._mapped, self.columns, self.error)

    def to_rows(self, zeros: bool = True) -> list[dict[str, Any]]:
        """Each leaf's `lower` and `upper` corner, `value` and `mass`. `zeros` says whether leaves of value 0 count."""
        return list(export.rows(self, zeros))

    def to_geojson(self, columns: Any = None, zeros: bool = False) -> dict[str, Any]:
        """The marginal of two columns, longitude first, as rectangles with the properties `value` and `mass`."""
        flat = self if columns is None else self.marginal(columns)
        return {"type": "FeatureCollection", "features": list(export.features(flat, zeros))}

    def plot(self, columns: Any = None, *, ax: Any = None, log: bool = False, **style: Any) -> Any:
        """Draw the leaves of one or two columns, or of every pair of more, with Matplotlib. See `Density.plot`."""
        from pavestream.plot import draw, plan

        whole = list(range(self.dim))
        marginals = [(axes, self if axes == whole else self.marginal(axes)) for axes, *_ in plan(self.schema, columns)]
        return draw(marginals, self.columns, ax, log, style)

    def logpdf(self, points: Any) -> Floats:
        """The log of the value at each of m points; shape (m,). It is -inf where the value is 0."""
        return arithmetic.apply(np.log, self.pdf(points))

    def integral(self, lower: Any = None, upper: Any = None) -> float:
        """Over a box. Each corner is a list, or a mapping by column; None or infinity is an open side."""
        (start, stop), mass = read_box(self.schema, lower, upper), self.mass
        for axis in np.flatnonzero((start > self.root[:, 0]) | (stop < self.root[:, 1])).tolist():
            low, high = self._mapped.partition.sides(axis)
            inside = np.maximum(np.minimum(high, stop[axis]) - np.maximum(low, start[axis]), 0)
            mass = arithmetic.times(mass, arithmetic.apply(np.divide, inside, high - low))
        return arithmetic.total(mass)

    def normalised(self) -> Self:
        """Scaled to integrate to one."""
        return self.combine(np.divide, self._total)

    def marginal(self, columns: Any) -> Self:
        """The integral over all but these columns, which are given by name or index, in the order wanted."""
        kept = read_marginal(self.schema, columns)
        return self._like(project(self._mapped, kept, np.full(self.dim, np.nan)), schema=self.schema.on(kept))

    def slice(self, given: Mapping[Any, float]) -> Self:
        """The function of the remaining columns, in their order, where these columns have these values."""
        values, kept = read_given(self.schema, given, "slice")
        for axis in np.flatnonzero((values < self.root[:, 0]) | (values > self.root[:, 1]))[:1]:
            raise InputError(
                f"column {name_of(self.schema, axis)} is {values[axis]}, outside the root's {self.root[axis].tolist()}"
            )
        return self._like(project(self._mapped, kept, values), schema=self.schema.on(kept))

    def conditional(self, given: Mapping[Any, float]) -> Self:
        """The slice, normalised."""
        return self.slice(given).normalised()

    def probability(self, lower: Any = None, upper: Any = None) -> float:
        """The share of the integral that lies in a box."""
        return min(self.integral(lower, upper) / self._total, 1.0)

    def sample(self, n: int = 1, seed: Any = None) -> Floats:
        """Independent draws; shape (n, d). The same seed gives the same draws."""
        size, random = read_count(n, "n", 0, 2**40), read_seed(seed)
        leaves = random.choice(self.leaves, size, p=self._shares)
        low, high = self._corners.take(leaves, axis=1)
        return np.asarray(np.minimum(low + (high - low) * random.random(low.shape), np.nextafter(high, low)))

    @property
    def mean(self) -> Floats:
        """Shape (d,)."""
        return np.asarray(self._shares @ self._corners.mean(axis=0))

    @property
    def covariance(self) -> Floats:
        """Shape (d, d)."""
        shares = self._shares[self._shares > 0]
        low, high = self._corners[:, self._shares > 0]
        apart = (low + high) / 2 - self.mean
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(apart.T * shares @ apart + np.diag(shares @ (high - low) ** 2 / 12))

    def quantile(self, q: Any) -> Floats:
        """Each column's quantile; shape (d,) for one share and (k, d) for k of them."""
        shares, whole, found = read_shares(q, "a quantile's share"), self.normalised(), []
        for line in (whole.marginal(axis) for axis in range(self.dim)):
            order = np.argsort(line.lower[:, 0])
            order = order[line.mass[order] > 0]
            mass, (low, high) = line.mass[order], line._corners[:, order, 0]
            leaf = mass.cumsum()[:-1].searchsorted(shares)
            found.append(high[leaf] - (high - low)[leaf] * ((mass.cumsum()[leaf] - shares) / mass[leaf]).clip(0, 1))
        return np.array(found).T[np.s_[:] if np.ndim(q) else 0]

    def coverage(self, level: float = 0.95) -> Coverage:
        """The highest leaves that hold at least this share of the mass. Leaves of equal value go together."""
        share, (values, above) = read_share(level, "level"), self._ranked
        lowest = values[max(int(above.searchsorted(share)) - 1, 0) if share < 1 else -1]
        return Coverage(share, float(np.log(lowest)) if share else np.inf, self.logpdf)

    def coverage_level(self, points: Any) -> Floats:
        """The share of the mass in leaves higher than that of each of m points; shape (m,). It is 0 at the mode."""
        values, above = self._ranked
        return np.append(above, 1.0)[np.searchsorted(-values, -self.pdf(points))]

    def region(self, level: float = 0.95) -> Self:
        """This function within its `coverage` region, and 0 elsewhere."""
        threshold = self.coverage(level).log_threshold
        return self.map(lambda values: np.where(np.log(values) >= threshold, values, 0.0))

    def _operate(
        self,
        function: Callable[..., Any],
        operands: Sequence[Any],
        tolerance: float | None = None,
        most: int = MAX_LEAVES,
    ) -> Self:
        from pavestream.mapped.deferred import operate  # which extends this class

        return cast(Self, operate(function, operands, tolerance, read_limits(tolerance, most)[1]))

    @cached_property
    def _total(self) -> float:
        if (least := self.values.min()) < 0:
            raise InputError(f"a paving with a negative value ({least:g}) is not a density: take its abs or maximum(0)")
        if not 0 < (total := self.integral()) < np.inf:
            raise InputError(f"a paving that integrates to {total:g} is not a density")
        return total

    @cached_property
    def _shares(self) -> Floats:
        return frozen(self.mass / self._total)

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats]:
        """The distinct positive values from the highest, and the share of the mass above each."""
        values, group = np.unique(-self.values[self._shares > 0], return_inverse=True)
        return -values, np.append(0.0, np.bincount(group, self._shares[self._shares > 0]).cumsum()[:-1])
