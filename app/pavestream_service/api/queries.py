"""Densities, coverage and anomaly scores at points."""

from typing import Annotated, NotRequired

import numpy as np
from fastapi import Request, Response
from pydantic import Field

from pavestream import Density, Estimate
from pavestream.numerics.arrays import Floats
from pavestream_service.api import requests, source
from pavestream_service.api.models import Anomalies, Basis, Densities, column_names, reply, reply_npy, written
from pavestream_service.api.openapi import AS_NPY, COLUMNS, EXPLAIN, POINT, ROWS, takes
from pavestream_service.api.options import from_parameters, parameters
from pavestream_service.api.points import read_points
from pavestream_service.api.shape_options import CoverageOptions, Part
from pavestream_service.errors import BadInputError
from pavestream_service.settings import MAX_DENSITY_POINTS, MAX_EXPLAINED_POINTS, MAX_MARGINAL_POINTS

router = requests.router("queries")

_PART, _LEVEL = parameters(Part), parameters(CoverageOptions)
_PART_NAMES = frozenset(Part.model_fields)
_QUICK_VALUES = 512


class Covered(Basis):
    level: float
    threshold: Annotated[float | None, Field(description="The region is where the density is at least this.")]
    log_threshold: float | None
    thresholds: NotRequired[Annotated[list[float | None], Field(description="One for each of `levels`.")]]
    contains: NotRequired[Annotated[list[bool], Field(description="For each point, whether it lies in the region.")]]
    coverage_level: NotRequired[Annotated[list[float], Field(description="Of the smallest region that holds it.")]]


@router.get(
    "/{name}/density", response_model=Densities, openapi_extra=takes(*source.RANGE, POINT, COLUMNS, AS_NPY, *_PART)
)
@router.post(
    "/{name}/density", response_model=Densities, openapi_extra=takes(*source.RANGE, COLUMNS, AS_NPY, *_PART, body=ROWS)
)
async def density(request: Request) -> Response:
    """The density at each point: of the stream, or of a marginal or conditional. It integrates to one."""
    asked: Density
    if request.scope["query_string"] and not request.query_params.keys().isdisjoint(_PART_NAMES):
        estimate = await source.estimate(request)
        asked = from_parameters(request, Part).of(estimate)
        points = await _points_of(request, asked, estimate)
    else:
        estimate, points = await _question(request, MAX_DENSITY_POINTS)
        asked = estimate

    def answer() -> Response:
        logs = asked.logpdf(points)
        if requests.asks_for(request, "npy"):
            return reply_npy(logs)
        with np.errstate(over="ignore"):
            return reply(Densities(density=written(np.exp(logs)), log_density=written(logs), **source.basis(estimate)))

    quick = asked is estimate and points.size <= _QUICK_VALUES
    return await requests.registry(request).workers.query.run(answer, quick=quick)


@router.get(
    "/{name}/coverage",
    response_model=Covered,
    openapi_extra=takes(*source.RANGE, POINT | {"required": False}, COLUMNS, AS_NPY, *_LEVEL),
)
@router.post(
    "/{name}/coverage",
    response_model=Covered,
    openapi_extra=takes(*source.RANGE, COLUMNS, AS_NPY, *_LEVEL, body=ROWS, required=False),
)
async def coverage(request: Request) -> Response:
    """The highest-density region that holds a share of the mass, and where any given points lie."""
    options, estimate = from_parameters(request, CoverageOptions), await source.estimate(request)
    asked = options.of(estimate)
    has_points = await request.body() if request.method == "POST" else "point" in request.query_params
    points = await _points_of(request, asked, estimate) if has_points else None
    as_npy = requests.asks_for(request, "npy")
    if as_npy and points is None:
        raise BadInputError("?format=npy answers the coverage level of each point, but there are no points.")

    def answer() -> Response:
        if as_npy:
            return reply_npy(asked.coverage_level(points))
        region = asked.coverage(options.level)
        found = Covered(
            level=region.level, threshold=region.threshold, log_threshold=region.log_threshold, count=estimate.count
        )
        if options.levels:
            found["thresholds"] = [asked.coverage(level).threshold for level in options.levels]
        if points is not None:
            found["contains"] = written(region.contains(points))
            found["coverage_level"] = written(asked.coverage_level(points))
        return reply(found | source.basis(estimate))

    return await requests.registry(request).workers.query.run(answer)


@router.get(
    "/{name}/anomaly", response_model=Anomalies, openapi_extra=takes(*source.RANGE, POINT, COLUMNS, AS_NPY, EXPLAIN)
)
@router.post(
    "/{name}/anomaly", response_model=Anomalies, openapi_extra=takes(*source.RANGE, COLUMNS, AS_NPY, EXPLAIN, body=ROWS)
)
async def anomaly(request: Request) -> Response:
    """How unusual each point is. At 0.999 it is more unusual than 99.9% of the stream."""
    explain = requests.flag(request, "explain")
    estimate, points = await _question(request, MAX_EXPLAINED_POINTS if explain else MAX_DENSITY_POINTS)

    def answer() -> Response:
        if requests.asks_for(request, "npy"):
            return reply_npy(estimate.anomaly(points))
        found = Anomalies(score=written(estimate.anomaly(points)), count=estimate.count)
        if explain:
            found["shares"], found["columns"] = written(estimate.explain(points)), column_names(estimate.schema)
        return reply(found | source.basis(estimate))

    return await requests.registry(request).workers.query.run(answer)


async def _question(request: Request, most_points: int) -> tuple[Estimate, Floats]:
    """The estimate to ask, and the request's points in its order of columns. The query checks their values."""
    stream = requests.stream(request)
    table = await read_points(request, stream.schema, most_points, in_body=request.method == "POST")
    estimate = await source.estimate(request)
    return estimate, table.points if table.columns is None else estimate.schema.queries(table.points, table.columns)


async def _points_of(request: Request, asked: Density, whole: Estimate) -> Floats:
    most = MAX_DENSITY_POINTS if asked is whole else MAX_MARGINAL_POINTS
    table = await read_points(request, asked.schema, most, in_body=request.method == "POST")
    return asked.schema.queries(table.points, table.columns)
