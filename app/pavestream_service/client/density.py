"""A density on a server: that of a stream or a range, or any marginal or conditional of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np

from pavestream.errors import InputError, NoDataError
from pavestream.numerics.arrays import Bools, Floats
from pavestream.query.results import Grid
from pavestream_service.client import batches
from pavestream_service.client.answers import Answer, read_npy
from pavestream_service.client.modes import Mode
from pavestream_service.client.session import Session, as_json
from pavestream_service.client.verbs import Remote, reading, verb
from pavestream_service.formats.media import JSON, NPY
from pavestream_service.formats.table import Table, format_names
from pavestream_service.settings import MAX_COLUMNS, MAX_MARGINAL_POINTS, MAX_REPLY_VALUES


@dataclass(frozen=True)
class _Part:
    """Which of a stream's columns a density has, and which it holds at a value."""

    whole: Answer
    axes: list[int]
    given: dict[int, float]

    @property
    def columns(self) -> tuple[str, ...] | None:
        return tuple(self.whole.columns[axis] for axis in self.axes) if self.whole.columns else None

    @property
    def dim(self) -> int:
        return len(self.axes)

    def then(self, step: str, argument: Any) -> "_Part":
        from pavestream.query.arguments import read_given, read_marginal

        if step == "marginal":
            return replace(self, axes=[self.axes[own] for own in read_marginal(self, argument)])
        values, free = read_given(self, argument)
        held = {axis: value for axis, value in zip(self.axes, values.tolist(), strict=True) if not math.isnan(value)}
        return _Part(self.whole, [self.axes[own] for own in free], self.given | held)

    @property
    def parameters(self) -> dict[str, str]:
        names = self.whole.columns or [str(axis) for axis in range(self.whole.dim)]
        given = tuple(f"{names[axis]}:{value!r}" for axis, value in self.given.items())
        found = {"given": format_names(given)} if given else {}
        if self.axes != [axis for axis in range(self.whole.dim) if axis not in self.given]:
            found["marginal"] = format_names(tuple(names[axis] for axis in self.axes))
        return found


class RemoteDensity(Remote[Mode]):
    """It has the verbs of the library's `Density`, and answers from the stream as it stands at each call."""

    def __init__(
        self, session: Session[Mode], name: str, during: Mapping[str, Any], steps: tuple[tuple[str, Any], ...] = ()
    ) -> None:
        self._session, self.name, self._during, self._steps = session, name, during, steps
        self._path = f"/v1/streams/{quote(name, safe='')}"

    def marginal(self, columns: Any) -> "RemoteDensity[Mode]":
        """The density of some columns, by name or index, in the order given. Nothing is sent until it is asked."""
        return RemoteDensity(self._session, self.name, self._during, (*self._steps, ("marginal", columns)))

    def conditional(self, given: Mapping[Any, float]) -> "RemoteDensity[Mode]":
        """The density of the remaining columns, in their order, where these columns have these values."""
        if not isinstance(given, Mapping):
            raise InputError(f"a conditional takes a mapping from columns to values, not {type(given).__name__}")
        return RemoteDensity(self._session, self.name, self._during, (*self._steps, ("conditional", dict(given))))

    @reading
    async def columns(self) -> tuple[str, ...] | None:
        return (await self._schema()).columns

    @reading
    async def dim(self) -> int | None:
        return (await self._schema()).dim

    @reading
    async def mean(self) -> Floats:
        """Shape (d,)."""
        return np.asarray((await self._moments()).mean)

    @reading
    async def covariance(self) -> Floats:
        """Shape (d, d)."""
        return np.asarray((await self._moments()).covariance)

    @verb
    async def logpdf(self, points: Any) -> Floats:
        """The log density at each of m points; shape (m,)."""
        return await self._each("density", points)

    @verb
    async def pdf(self, points: Any) -> Floats:
        """The density at each of m points; shape (m,)."""
        logs = await self._each("density", points)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(logs)

    @verb
    async def probability(self, lower: Any = None, upper: Any = None) -> float:
        """The mass of a closed box. Each corner is a list, or a mapping by column; None or infinity is an open side."""
        return float((await self._of_box("probability", lower, upper))["probability"])

    @verb
    async def sample(self, n: int = 1, seed: int | None = None) -> Floats:
        """Independent draws; shape (n, d). The same seed gives the same draws of the same estimate."""
        from pavestream.query.arguments import read_count, read_seed

        size, random, draws = read_count(n, "n", 0, 2**40), read_seed(seed), []
        part = await self._part() if self._steps or size * MAX_COLUMNS > MAX_REPLY_VALUES else None
        step = MAX_REPLY_VALUES // (part.whole.dim if part else MAX_COLUMNS)
        for start in range(0, size or 1, step):
            own = seed if size <= step and isinstance(seed, int | np.integer) else random.integers(2**63)
            options = {"n": min(step, size - start), "seed": own, "format": "npy"}
            options |= part.parameters if part else {}
            draws.append(read_npy((await self._request("GET", "sample", options)).content))
        return np.concatenate(draws)

    @verb
    async def quantile(self, q: Any) -> Floats:
        """Each column's quantile; shape (d,) for one share and (k, d) for k of them."""
        from pavestream.query.arguments import read_shares

        found = await self._get("quantile", q=read_shares(q, "a quantile's share").tolist())
        return np.array(found["quantiles"] if np.ndim(q) else found["quantiles"][0], dtype=float)

    @verb
    async def coverage(self, level: float = 0.95) -> "RemoteCoverage[Mode]":
        """The highest-density region that holds this share of the mass."""
        return RemoteCoverage(self, await self._get("coverage", level=level))

    @verb
    async def coverage_level(self, points: Any) -> Floats:
        """The level of the smallest such region that holds each of m points; shape (m,)."""
        return await self._each("coverage", points)

    @verb
    async def grid(self, columns: Any = None, bins: Any = 128, lower: Any = None, upper: Any = None) -> Grid:
        """The marginal of one or two columns in equal bins. Sides that are not given take in nearly all the mass."""
        return await self._grid(columns, bins, lower, upper)

    @verb
    async def plot(
        self,
        /,
        columns: Any = None,
        *,
        ax: Any = None,
        log: bool = False,
        bins: int | None = None,
        lower: Any = None,
        upper: Any = None,
        **style: Any,
    ) -> Any:
        """Draw the density with Matplotlib, as the library's `plot` does."""
        from pavestream.plot import draw, plan

        part = await self._part()
        grids = [(each.axes, await self._grid(*each)) for each in plan(part, columns, bins, lower, upper)]
        return draw(grids, part.columns, ax, log, style)

    def __repr__(self) -> str:
        during = "".join(f", {name}={value!r}" for name, value in self._during.items())
        steps = "".join(f".{step}({argument!r})" for step, argument in self._steps)
        return f"{type(self).__name__}({self.name!r} at {self._session.url}{during}){steps}"

    async def _request(
        self, method: str, query: str, parameters: Mapping[str, Any], body: bytes | None = None, kind: str = NPY
    ) -> httpx.Response:
        headers = None if body is None else {"Content-Type": kind}
        path = f"{self._path}/{query}" if query else self._path
        return await self._session.request(method, path, {**self._during, **parameters}, body, headers)

    async def _get(self, query: str, **options: Any) -> Any:
        options |= (await self._part()).parameters if self._steps else {}
        return self._session.read(await self._request("GET", query, options))

    async def _at(self, query: str, points: Any, most: int | None, **options: Any) -> list[httpx.Response]:
        """The replies to a query at points, which go `most` at a time."""
        part = await self._part() if self._steps else None

        async def schema() -> Any:
            return part or await self._described()

        table, options = Table(await batches.read_queries(points, schema)), options | (part.parameters if part else {})
        return [await self._request("POST", query, options, batch.body) for batch in batches.split(table, most)]

    async def _each(self, query: str, points: Any) -> Floats:
        """A number for each point."""
        replies = await self._at(query, points, MAX_MARGINAL_POINTS if self._steps else None, format="npy")
        return np.concatenate([read_npy(each.content) for each in replies])

    async def _of_box(self, query: str, lower: Any, upper: Any, columns: Any = None, **options: Any) -> Any:
        """The corners are in these `columns`. A mapping by index needs the stream's, as JSON's keys are all names."""
        from pavestream.query.arguments import read_box

        parameters, keys = {}, [key for each in (lower, upper) if isinstance(each, Mapping) for key in each]
        if self._steps or not all(isinstance(key, str) for key in keys):
            part = await self._part()
            part = part if columns is None else part.then("marginal", columns)
            (lower, upper), parameters = read_box(part, lower, upper), part.parameters
        elif columns is not None:
            options["columns"] = listed(columns)
        corners = {"lower": _corner(lower, "lower", -math.inf), "upper": _corner(upper, "upper", math.inf)}
        return await self._post(query, parameters, corners | options)

    async def _post(self, query: str, parameters: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
        return self._session.read(await self._request("POST", query, parameters, as_json(options), JSON))

    async def _described(self, *, moments: bool = False) -> Answer:
        return Answer.of(self._session.read(await self._request("GET", "", {"moments": moments})))

    async def _schema(self) -> _Part:
        return await self._part() if self._steps else await self._described()  # type: ignore[return-value]

    async def _part(self, *, moments: bool = False) -> _Part:
        whole = await self._described(moments=moments)
        if not whole.count:
            raise NoDataError("no data yet")
        part = _Part(whole, list(range(whole.dim)), {})
        for step in self._steps:
            part = part.then(*step)
        return part

    async def _moments(self) -> Answer:
        if self._steps:
            return Answer.of(await self._get("quantile", q=0.5))
        return (await self._part(moments=True)).whole

    async def _grid(self, columns: Any, bins: Any, lower: Any, upper: Any) -> Grid:
        found = await self._of_box("grid", lower, upper, columns, bins=bins)
        edges = [np.array(each) for each in found["edges"]]
        mass = np.array(found["density"], dtype=float)
        for each in edges:
            mass = mass * ((each[-1] - each[0]) / (len(each) - 1))
        if not math.isclose(mass.sum(), found["mass"], rel_tol=1e-9):  # the densities lie beyond float64
            sides = np.array([each[[0, -1]] for each in edges]).T
            rows = await self._of_box("grid", sides[0], sides[1], columns, bins=bins, format="rows")
            mass = np.reshape([row["mass"] for row in rows], mass.shape)
        return Grid(found["columns"] and tuple(found["columns"]), edges, mass)


class RemoteCoverage(Remote[Mode]):
    """The smallest region that holds the share `level` of the mass: where the log density is at least a threshold."""

    def __init__(self, density: RemoteDensity[Mode], reply: Mapping[str, Any]) -> None:
        self._session, self._density, self.level = density._session, density, float(reply["level"])
        self.threshold: float = math.inf if reply["threshold"] is None else reply["threshold"]
        endless = math.inf if self.threshold else -math.inf
        self.log_threshold: float = endless if reply["log_threshold"] is None else reply["log_threshold"]

    @verb
    async def contains(self, points: Any) -> Bools:
        """Shape (m,)."""
        logs = await self._density._each("density", points)
        return (logs >= self.log_threshold) & (logs > -np.inf)

    def __repr__(self) -> str:
        return f"RemoteCoverage(level={self.level}, log_threshold={self.log_threshold})"


def listed(columns: Any) -> list[str | int] | None:
    if columns is None:
        return None
    return list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]


def _corner(corner: Any, what: str, open_side: float) -> Any:
    """For JSON, which has null for an open side, and no infinity."""
    from pavestream.query.arguments import read_values
    from pavestream.reading import read_numbers

    if corner is None:
        return None
    names, values = (tuple(corner), list(corner.values())) if isinstance(corner, Mapping) else (None, corner)
    numbers = read_values(Answer(columns=names, dim=len(read_numbers(values, what))), values, what)
    sides = np.where(numbers == open_side, np.nan, np.nan_to_num(numbers, nan=np.nan)).tolist()
    return sides if names is None else dict(zip(names, sides, strict=True))
