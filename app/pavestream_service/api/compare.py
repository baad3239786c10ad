"""Comparing two streams or two ranges of time, and the series of distances between successive windows."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from pavestream import Comparison, DensityStream, Step, StreamView, Window
from pavestream.query.arguments import Axis
from pavestream_service.api import options, requests, source
from pavestream_service.api.compare_options import CompareOptions, DriftOptions
from pavestream_service.api.models import Basis, reply, written
from pavestream_service.api.shape import grid_rows
from pavestream_service.errors import BadInputError
from pavestream_service.formats import results

router = requests.router("queries")

_TURN = 0.2  # seconds of a series that are computed before other requests get their turn
_Rows = list[dict[str, float | str | bool | None]]


class Apart(TypedDict):
    total_variation: Annotated[float, Field(description="The share of the mass that moved, from 0 to 1.")]
    hellinger: float
    standard_error: Annotated[float, Field(description="Of `total_variation`, from sampling.")]
    p_value: float
    significant: bool
    columns: Annotated[list[Axis], Field(description="Those involved, the clearest first, if significant.")]


class Moved(TypedDict):
    box: Annotated[dict[str, list[float | None]], Field(description="By column, [low, high]; null is an open side.")]
    lower: list[float | None]
    upper: list[float | None]
    mass: float
    other_mass: float
    change: float
    text: str


class Map(TypedDict):
    columns: list[Axis]
    edges: list[list[float]]
    mass: Annotated[list[list[float]] | list[float], Field(description="Of each bin, by first column first.")]
    other_mass: list[list[float]] | list[float]
    change: list[list[float]] | list[float]


class Compared(Apart, Basis):
    other: Basis
    marginals: Annotated[list[Axis], Field(description="The columns whose own distribution changed.")]
    pairs: Annotated[list[list[Axis]], Field(description="The pairs of columns whose dependence changed.")]
    gained: Annotated[list[Moved], Field(description="Where this side has more mass than the other.")]
    lost: list[Moved]


class Mapped(Compared):
    grid: Map


class Stepped(Apart, Basis):
    other: Annotated[Basis, Field(description="The last window before it that has points.")]
    finished: Annotated[bool, Field(description="Whether its time is over.")]


class Series(TypedDict):
    steps: list[Stepped]


@options.route(router, "/compare", CompareOptions, Compared | Mapped | _Rows)
async def compare(request: Request) -> Response:
    """How a stream or a range differs from another: how far, whether beyond noise, and where the mass moved.

    A range alone is compared with the equally long one before it.
    """
    asked, view = await options.read(request, CompareOptions), await source.view(request)
    other = await _other_side(request, asked, view)

    def answer() -> Response:
        columns, grid = asked.columns_of(view), asked.grid_of(view)
        found = view.compare(other, columns=columns, level=asked.level, grid=grid, bins=asked.bins)
        return reply(_comparison_rows(found) if asked.format == "rows" else _compared(found, view, other))

    return await requests.registry(request).workers.compare.run(answer)


@options.route(router, "/drift", DriftOptions, Series | _Rows)
async def drift(request: Request) -> Response:
    """The distance of each window of time from the one before it, oldest first."""
    asked, view = await options.read(request, DriftOptions), await source.view(request)
    window = view.between() if isinstance(view, DensityStream) else view
    assert isinstance(window, Window)
    coming, steps = window.steps(asked.step, columns=asked.columns_of(view), level=asked.level), list[Step]()
    while await requests.registry(request).workers.compare.run(lambda: _take_turn(coming, steps)):
        if await request.is_disconnected():
            break
    return reply([*map(_step_row, steps)] if asked.format == "rows" else {"steps": [*map(results.step, steps)]})


async def _other_side(request: Request, asked: CompareOptions, view: StreamView) -> StreamView:
    during = source.read_range(request, "other_")
    if asked.offset is not None and (during != source.WHOLE or not isinstance(view, Window)):
        raise BadInputError("`offset` moves a range back, so it needs one, and takes the place of the other range.")
    if asked.other is None and during == source.WHOLE:
        if not isinstance(view, Window):
            raise BadInputError("Say what to compare: a stream as `other`, or a range such as `last=15m`.")
        return view.before(asked.offset)
    other = await source.view(request, asked.other, during)
    if isinstance(view, Window) and isinstance(other, DensityStream) and (other.bucket or asked.offset is not None):
        return other.between(*(view if asked.offset is None else view.before(asked.offset)).asked)
    return other


def _take_turn(coming: Iterator[Step], steps: list[Step]) -> bool:
    """Whether there may be more."""
    stop = time.monotonic() + _TURN
    for step in coming:
        steps.append(step)
        if time.monotonic() > stop:
            return True
    return False


def _compared(found: Comparison, view: StreamView, other: StreamView) -> dict[str, Any]:
    body: dict[str, Any] = results.comparison(found) | {**source.basis(view), "other": source.basis(other)}
    if grid := found.grid:
        body["grid"] = {"columns": grid.axes, "edges": [each.tolist() for each in grid.edges]}
        body["grid"] |= {name: written(getattr(grid, name)) for name in ("mass", "other_mass", "change")}
    return body


def _comparison_rows(found: Comparison) -> list[dict[str, Any]] | msgspec.Raw:
    if grid := found.grid:
        return grid_rows(grid, mass=grid.mass, other_mass=grid.other_mass, change=grid.change)
    return [
        {"region": each.where, "mass": each.mass, "other_mass": each.other_mass, "change": each.change}
        for each in (*found.gained, *found.lost)
    ]


def _step_row(step: Step) -> dict[str, Any]:
    return {
        "time": (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=max(step.window.start, -6e10))).isoformat(),
        **step.window._asdict(),
        **results.fields(step, *results.DISTANCE),
        "columns": ", ".join(map(str, step.columns)),
        **{f"other_{field}": value for field, value in step.other._asdict().items()},
        "finished": step.finished,
    }
