"""Queries at points. Each takes them by POST, in any format that ingest reads, or by GET."""

import numpy as np
from fastapi import Request, Response

from pavestream import Estimate
from pavestream_service.api import requests
from pavestream_service.api.models import Anomalies, Densities, Rodeos, reply
from pavestream_service.api.requests import COLUMNS, EXPLAIN, POINT, ROWS, takes
from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats import media
from pavestream_service.formats.table import Floats, Table
from pavestream_service.settings import MAX_DENSITY_POINTS, MAX_EXPLAINED_POINTS, MAX_RODEO_POINTS, MAX_RODEO_VALUES

router = requests.router("queries")

_BY_POST, _BY_GET = takes(COLUMNS, body=ROWS), takes(POINT, COLUMNS)
_QUICK_VALUES = 512


@router.get("/{name}/density", response_model=Densities, openapi_extra=_BY_GET)
@router.post("/{name}/density", response_model=Densities, openapi_extra=_BY_POST)
async def density(request: Request) -> Response:
    """The density at each point. It integrates to one."""
    estimate, points = await _question(request, MAX_DENSITY_POINTS)

    def answer() -> Response:
        logs = estimate.logpdf(points)
        with np.errstate(over="ignore"):
            return reply(Densities(density=np.exp(logs).tolist(), log_density=logs.tolist(), count=estimate.count))

    return await requests.registry(request).workers.query.run(answer, quick=points.size <= _QUICK_VALUES)


@router.get("/{name}/rodeo", response_model=Rodeos, openapi_extra=_BY_GET)
@router.post("/{name}/rodeo", response_model=Rodeos, openapi_extra=_BY_POST)
async def rodeo(request: Request) -> Response:
    """The local rodeo at each point: which columns matter there, and at what bandwidths."""
    estimate, points = await _question(request, MAX_RODEO_POINTS)
    _check_count(points, MAX_RODEO_VALUES // points.shape[1])

    def answer() -> Response:
        result = estimate.rodeo(points)
        return reply(
            Rodeos(
                bandwidths=result.bandwidths.tolist(),
                relevant=result.relevant.tolist(),
                log_density=result.logpdf.tolist(),
                effective_size=result.effective_size.tolist(),
                outside=result.outside.tolist(),
                point_mass=result.point_mass.tolist(),
                uncertain=result.uncertain.tolist(),
                columns=_columns(estimate),
                count=estimate.count,
            )
        )

    return await requests.registry(request).workers.rodeo.run(answer)


@router.get("/{name}/anomaly", response_model=Anomalies, openapi_extra=takes(POINT, COLUMNS, EXPLAIN))
@router.post("/{name}/anomaly", response_model=Anomalies, openapi_extra=takes(COLUMNS, EXPLAIN, body=ROWS))
async def anomaly(request: Request) -> Response:
    """How unusual each point is. At 0.999 it is more unusual than 99.9% of the stream."""
    explain = requests.flag(request, "explain")
    estimate, points = await _question(request, MAX_EXPLAINED_POINTS if explain else MAX_DENSITY_POINTS)

    def answer() -> Response:
        found = Anomalies(score=estimate.anomaly(points).tolist(), count=estimate.count)
        if explain:
            found["shares"], found["columns"] = estimate.explain(points).tolist(), _columns(estimate)
        return reply(found)

    return await requests.registry(request).workers.query.run(answer)


def _columns(estimate: Estimate) -> list[str] | None:
    return None if estimate.schema.columns is None else list(estimate.schema.columns)


async def _question(request: Request, most_points: int) -> tuple[Estimate, Floats]:
    """The estimate to ask, and the request's points in its order of columns."""
    registry = requests.registry(request)
    stream = registry.get(requests.stream_name(request))
    selection = requests.selection(request, stream.schema)
    if request.method == "GET":
        table: Table = selection.of_array(_listed_points(request.query_params.getlist("point")))
    else:
        media_type, body = requests.media_type(request), await request.body()
        quick = media.is_quick(body, media_type)
        table = await registry.workers.query.run(lambda: media.decode(body, media_type, selection), quick=quick)
    if table.weights is not None:
        raise BadInputError("The points of a query have no weights.")
    _check_count(table.points, most_points)
    estimate = await stream.estimate()
    return estimate, estimate.schema.queries(table.points, table.columns)


def _listed_points(texts: list[str]) -> Floats:
    try:
        if texts:
            return np.array([[float(value) for value in text.split(",")] for text in texts])
    except ValueError:
        pass
    raise BadInputError("Give each point as one number for each column, such as ?point=1,2&point=3,4.")


def _check_count(points: Floats, most: int) -> None:
    if len(points) > most:
        raise TooLargeError(f"This query takes at most {most:,} points at a time, but has {len(points):,}.")
