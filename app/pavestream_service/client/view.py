"""The queries of a stream on a server, which a range of its time answers too."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pavestream.errors import InputError
from pavestream.numerics.arrays import Floats
from pavestream_service.client import batches
from pavestream_service.client.answers import Answer, read_logs
from pavestream_service.client.density import RemoteDensity, listed
from pavestream_service.client.modes import Mode
from pavestream_service.client.session import as_json
from pavestream_service.client.verbs import reading, verb
from pavestream_service.formats.media import JSON
from pavestream_service.settings import MAX_EXPLAINED_POINTS, MAX_HISTOGRAM_POINTS, MAX_REPLY_VALUES

if TYPE_CHECKING:
    from pavestream import Cells, Comparison, MappedPaving

_RODEO_VALUES = 4096  # in one request, which keeps its work and its paths within the server's limits
_INTERVALS = ("density", "lower", "upper")
_RODEO_FLAGS = ("relevant", "outside", "point_mass", "uncertain")


class RemoteView(RemoteDensity[Mode]):
    @verb
    async def describe(self) -> Answer:
        """The exact totals and the settings, in one request: `count`, `weight`, `mean`, `covariance`, `columns`, ..."""
        return await self._described(moments=True)

    @reading
    async def count(self) -> int:
        return int((await self._described()).count)

    @reading
    async def weight(self) -> float:
        return float((await self._described()).weight)

    @reading
    async def outside(self) -> int:
        return int((await self._described()).outside)

    @reading
    async def span(self) -> tuple[float, float] | None:
        """The time really covered, from start to end in epoch seconds. None without buckets."""
        found = await self._described()
        return None if getattr(found, "start", None) is None else (found.start, found.end)

    @verb
    async def count_in(self, lower: Any = None, upper: Any = None) -> float:
        """The weight that fell in a closed box, read from the finest cells without smoothing."""
        return float((await self._of_box("count_in", lower, upper))["count_in"])

    @verb
    async def cells(self, columns: Any = None, limit: int = MAX_REPLY_VALUES) -> "Cells":
        """The finest cells, fullest first. One of very few points has NaN for its moments. This loads the library."""
        found = await self._post("cells", {}, {"columns": listed(columns), "limit": limit})
        from pavestream import Cells

        cells, dim = found["cells"], len(listed(columns) or ()) or (await self._described()).dim

        def stacked(name: str, *shape: int) -> Floats:
            array = np.empty((len(cells), *shape))
            for row, cell in enumerate(cells):
                array[row] = cell[name]
            return array

        boxes, sizes = (stacked("lower", dim), stacked("upper", dim)), (stacked("weight"), stacked("effective_size"))
        names = found["columns"] and tuple(found["columns"])
        return Cells(names, *boxes, *sizes, stacked("mean", dim), stacked("covariance", dim, dim))

    @verb
    async def anomaly(self, points: Any) -> Floats:
        """How unusual each of m points is; shape (m,). At 0.999 it is more unusual than 99.9% of the stream."""
        return await self._each("anomaly", points)

    @verb
    async def explain(self, points: Any) -> Floats:
        """Each column's share in what makes each of m points unusual; shape (m, d)."""
        queries = await batches.read_queries(points, self._described)
        replies = await self._at("anomaly", queries, MAX_EXPLAINED_POINTS, explain=True)
        return np.array([row for each in replies for row in self._session.read(each)["shares"]]).reshape(queries.shape)

    @verb
    async def rodeo(self, /, points: Any = None, **options: Any) -> Answer:
        """Which columns matter, and at what bandwidths. It has the library's keywords, and its result's attributes."""
        if points is None:
            found = await self._get("rodeo", **options)
            return Answer.of({"path": None, **found, "relevant": np.array(found["relevant"])})
        queries = await batches.read_queries(points, self._described)
        most = None if options.get("scope") == "global" else _RODEO_VALUES // (queries.shape[1] or 1) or 1
        parts = [self._session.read(each) for each in await self._at("rodeo", queries, most, **options)]
        found = dict(parts[-1])
        for name in found.keys() - {"columns"}:
            if isinstance(found[name], list):
                found[name] = [entry for part in parts for entry in part[name]]
        found |= {name: np.array(found[name], dtype=bool) for name in _RODEO_FLAGS}
        found["logpdf"] = read_logs(found.pop("log_density"))
        found["paths"] = [np.array(path, dtype=float) for path in found["paths"]] if "paths" in found else None
        return Answer.of(found)

    @verb
    async def compare(
        self,
        other: "RemoteView[Mode] | None" = None,
        *,
        offset: Any = None,
        columns: Any = None,
        level: float = 0.01,
        grid: Any = None,
        bins: int = 64,
    ) -> "Comparison":
        """How this differs from another stream or range on the same server. See the library's `compare`.

        Without another, a range is compared with the library's `before(offset)` of it.
        """
        from pavestream.times import read_duration

        name, theirs = (None, {}) if other is None else await self._other_side(other)
        drawn = bool(grid) if grid is None or isinstance(grid, bool) else listed(grid)
        options = {"other": name, "columns": listed(columns), "level": level, "grid": drawn, "bins": bins}
        reply = await self._post("compare", theirs | {"offset": offset and read_duration(offset, "offset")}, options)
        from pavestream_service.client.comparisons import read_comparison

        return read_comparison(reply, (await self._described()).columns)

    @verb
    async def drift(self, step: Any = None, *, columns: Any = None, level: float = 0.01) -> list[Answer]:
        """The distance of each window, `step` long, from the one before it, with the attributes of the library's."""
        from pavestream.times import read_duration

        options = {"step": step and read_duration(step, "step"), "columns": listed(columns), "level": level}
        steps = []
        for each in (await self._post("drift", {}, options))["steps"]:
            window = Answer(**{name: each.pop(name) for name in ("start", "end", "count")})
            steps.append(Answer.of(each | {"window": window, "other": Answer.of(each["other"])}))
        return steps

    @verb
    async def histogram(self, /, method: str = "seb", **options: Any) -> "MappedPaving":
        """A histogram, fitted by the server, as the library's `MappedPaving`. This loads the library."""
        reply = await self._request("GET", "histogram", {"method": method, "format": "paving", **_joined(options)})
        from pavestream import MappedPaving

        return MappedPaving.from_bytes(reply.content)

    @verb
    async def paved_kde(
        self, columns: Any = None, bandwidth: Any = None, tolerance: float | None = None
    ) -> "MappedPaving":
        """The Gaussian kernel estimate of one or two columns, paved by the server. This loads the library."""
        options = as_json({"columns": listed(columns), "bandwidth": bandwidth})
        reply = await self._request("POST", "paved_kde", {"tolerance": tolerance}, options, JSON)
        from pavestream import MappedPaving

        return MappedPaving.from_bytes(reply.content)

    @verb
    async def histogram_at(self, /, points: Any, method: str = "seb", level: float = 0.95, **options: Any) -> Answer:
        """A histogram's `density` at m points, and the `lower` and `upper` ends of its credible intervals there."""
        options = {"method": method, "level": level, "cells": False, **_joined(options)}
        replies = await self._at("histogram", points, MAX_HISTOGRAM_POINTS, **options)
        parts = [self._session.read(each) for each in replies]
        found = parts[-1] | {name: np.concatenate([each[name] for each in parts]) for name in _INTERVALS}
        return Answer.of(found | {"diagnostics": Answer.of(found["diagnostics"]) if "diagnostics" in found else None})

    async def _other_side(self, other: "RemoteView[Mode]") -> tuple[str, dict[str, Any]]:
        """Its name, and the parameters of its range."""
        if not isinstance(other, RemoteView) or other._session.url != self._session.url:
            raise InputError("only streams of one server can be compared there: take a `snapshot` of any other")
        during = dict(other._during)
        if self._during and not during and getattr(await other._described(), "bucket", None):
            during["start"] = -np.inf  # or the server would take this range of it
        return other.name, {f"other_{name}": value for name, value in during.items()}


def _joined(options: dict[str, Any]) -> dict[str, Any]:
    return {name: ",".join(map(str, each)) if np.ndim(each) else each for name, each in options.items()}
