"""Histograms: their leaves, and their density with its interval at some points."""

from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired

import msgspec
from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from pavestream import Histogram
from pavestream.histogram import METHODS
from pavestream_service.api import histogram_limits, options, requests, source
from pavestream_service.api.models import Basis, reply, written
from pavestream_service.api.openapi import BINARY, COLUMNS, POINT, ROWS, takes
from pavestream_service.api.points import optional_points
from pavestream_service.formats.media import BYTES, JSON
from pavestream_service.formats.results import fields
from pavestream_service.settings import HISTOGRAM_SECONDS, MAX_HISTOGRAM_POINTS, MAX_OPTIONS_BYTES

router = requests.router("queries", strict=True)


class Asked(options.Options):
    """Keywords of the library's `histogram`, which checks them, and what to answer."""

    method: str = Field("seb", description=f"One of {', '.join(METHODS)}.")
    k: float | list[float] | None = Field(
        None, description="Leaves that weigh more are split. `average` takes several."
    )
    m: int | float | None = Field(None, description="The most leaves.")
    carve: int | float | None = Field(None, description="How many leaves support carving makes first.")
    padding: float | list[float] | None = Field(None, description="Added to open sides: one length, or one a column.")
    lattice: bool = Field(False, description="Take the root from the lattice that all streams share.")
    seed: int | None = Field(0, description="The same seed gives the same histogram.")
    chains: int | None = Field(None, description="For `posterior`. By default, 4.")
    steps: int | float | None = Field(None, description="Of each chain after burn-in, at least.")
    seconds: float | None = Field(None, description=f"After which the chains stop. By default, {HISTOGRAM_SECONDS}.")
    cells: bool | None = Field(None, description="List the leaves. By default, only without points.")
    level: float = Field(0.95, gt=0, lt=1, description="Of the intervals at points.")
    format: Literal["json", "paving"] = Field("json", description="`paving` answers a `MappedPaving` as bytes.")


class HistogramCells(TypedDict):
    """One entry for each leaf."""

    lower: list[list[float]]
    upper: list[list[float]]
    density: list[float]
    weight: list[float]


class Chains(TypedDict):
    converged: Annotated[bool, Field(description="False if the time ran out, or the chains disagree.")]
    gelman_rubin: dict[str, float]
    effective_samples: float
    mean_leaves: float
    chains: int
    burn_in: int
    steps: int
    acceptance: float
    seconds: float


class FittedHistogram(Basis):
    method: str
    columns: list[str] | None
    root: list[list[float]]
    leaves: int
    exact: Annotated[bool, Field(description="Whether it counts the stream's own points, and no stand-ins.")]
    diagnostics: NotRequired[Chains]
    cells: NotRequired[HistogramCells]
    density: NotRequired[Annotated[list[float], Field(description="At each point.")]]
    lower: NotRequired[Annotated[list[float], Field(description="The interval's lower end at each point.")]]
    upper: NotRequired[list[float]]


_PARAMETERS = POINT | {"required": False}, COLUMNS, *source.RANGE, *options.parameters(Asked)
_ANSWERS: dict[str, Any] = {"response_model": FittedHistogram, "responses": {200: {"content": {BYTES: BINARY}}}}


@router.get("/{name}/histogram", **_ANSWERS, openapi_extra=takes(*_PARAMETERS))
@router.post("/{name}/histogram", **_ANSWERS, openapi_extra=takes(*_PARAMETERS, body=ROWS, required=False))
async def histogram(request: Request) -> Response:
    """A histogram on a regular paving: its leaves, or its density at some points with intervals.

    A JSON body may hold the options too, with `points` or alone.
    """
    asked, rest = await _read(request)
    keywords = histogram_limits.bounded(asked.model_dump(exclude={"cells", "level", "format"}))
    view = await source.view(request)
    table = await optional_points(request, view.schema, MAX_HISTOGRAM_POINTS, rest)
    points = None if table is None else view.schema.queries(table.points, table.columns)

    def answer() -> Response:
        fitted = histogram_limits.fit(request, view, keywords)
        if asked.format == "paving":
            return Response(fitted.to_bytes(), media_type=BYTES)
        found = _described(fitted)
        if points is None if asked.cells is None else asked.cells:
            found["cells"] = _cells(fitted)
        if points is not None:
            found["density"] = fitted.pdf(points).tolist()
            found["lower"], found["upper"] = (ends.tolist() for ends in fitted.interval(points, asked.level))
        return reply(found)

    return await histogram_limits.pool(request, [keywords]).run(answer)


async def _read(request: Request) -> tuple[Asked, bytes | None]:
    """The options of the URL and of a JSON body. Of such a body, also the part that holds points."""
    if (given := await _json_object(request)) is None:
        return options.from_parameters(request, Asked), None
    rest = {name: given.pop(name) for name in ("points", "columns") if name in given}
    return Asked.model_validate(options.listed(request, Asked) | given), msgspec.json.encode(rest) if rest else b""


async def _json_object(request: Request) -> dict[str, Any] | None:
    body = await request.body() if request.method == "POST" else b""
    if 0 < len(body) <= MAX_OPTIONS_BYTES and requests.media_type(request) == JSON:
        with suppress(ValueError, RecursionError):  # then it is left to the reader of points
            return msgspec.json.decode(body, type=dict[str, Any])
    return None


def _described(fitted: Histogram) -> dict[str, Any]:
    found = fields(fitted, "method", "columns", "leaves", "exact")
    if fitted.diagnostics:
        found["diagnostics"] = fields(fitted.diagnostics, *Chains.__annotations__)
    return found | {"root": fitted.root.tolist(), **source.basis(fitted)}


def _cells(fitted: Histogram) -> dict[str, Any]:
    advice = "Ask for fewer with m or k, or for the density at points, or add cells=false."
    histogram_limits.check_listing(fitted.leaves, fitted.dim, advice)
    arrays = {"lower": fitted.lower, "upper": fitted.upper, "density": fitted.values, "weight": fitted.counts}
    return {name: written(each) for name, each in arrays.items()}
