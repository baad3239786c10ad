"""The rodeo: at some points, or without any for the whole stream."""

from typing import Any

import numpy as np
from fastapi import Request, Response
from pydantic import Field

from pavestream import Estimate, GlobalRodeoResult, RodeoOptions, RodeoResult
from pavestream.numerics.arrays import Floats
from pavestream_service.api import options, requests, source
from pavestream_service.api.models import GlobalRodeo, Rodeos, reply, written
from pavestream_service.api.openapi import COLUMNS, POINT, ROWS, takes
from pavestream_service.api.points import check_count, optional_points
from pavestream_service.errors import TooLargeError
from pavestream_service.settings import (
    LIGHT_RODEO_SECONDS,
    MAX_RODEO_NAME_CHARACTERS,
    MAX_RODEO_PATH_SIZE,
    MAX_RODEO_POINTS,
    MAX_RODEO_SECONDS,
    MAX_RODEO_VALUES,
)

router = requests.router("queries", strict=True)


class Variant(options.Options):
    """Keywords of the library's `rodeo`, which checks the words and says which go together."""

    scope: str | None = Field(None, description="`local`, the default with points, or `global`: one set for all.")
    threshold: str = Field("hard", description="Or `soft`.")
    baseline: str | None = Field(None, description="Of an irrelevant column: `uniform`, `gaussian` or `none`.")
    greedy: bool = Field(False, description="Shrink only the most significant column at each step.")
    reverse: bool = Field(False, description="Start with small bandwidths, and grow them.")
    local_linear: bool = Field(False, description="Use the local linear estimate.")
    literal: bool = Field(False, description="Follow the published rule, in the data's own units.")
    path: bool = Field(False, description="Answer the bandwidths of every step too.")
    bootstrap: int | bool = Field(
        0, description="Take each derivative's variance from so many resamples; `true` is 100."
    )


_PARAMETERS = POINT | {"required": False}, COLUMNS, *source.RANGE, *options.parameters(Variant)


@router.get("/{name}/rodeo", response_model=Rodeos | GlobalRodeo, openapi_extra=takes(*_PARAMETERS))
@router.post(
    "/{name}/rodeo", response_model=Rodeos | GlobalRodeo, openapi_extra=takes(*_PARAMETERS, body=ROWS, required=False)
)
async def rodeo(request: Request) -> Response:
    """Which columns matter at each point, and at what bandwidths. Without points, the same for the whole stream."""
    registry = requests.registry(request)
    stream = requests.stream(request)
    asked = options.from_parameters(request, Variant).model_dump(exclude_unset=True)
    variant = RodeoOptions.from_keywords(asked)
    table = await optional_points(request, stream.schema, MAX_RODEO_POINTS)
    estimate = await source.estimate(request)
    queries = None if table is None else estimate.schema.queries(table.points, table.columns)
    seconds = _admit(estimate, queries, variant)

    pool = registry.workers.rodeo if seconds <= LIGHT_RODEO_SECONDS else registry.workers.heavy_rodeo
    return await pool.run(lambda: reply(_written(estimate.rodeo(queries, **asked), estimate)))


def _admit(estimate: Estimate, queries: Floats | None, variant: RodeoOptions) -> float:
    """The core-seconds that a rodeo may take, if they and the size of its answer are within the limits."""
    count, dim = 0 if queries is None else len(queries), estimate.schema.dim or 1
    if queries is not None:
        check_count(queries, MAX_RODEO_VALUES // dim)
        check_count(queries, MAX_RODEO_NAME_CHARACTERS // (sum(map(len, estimate.schema.columns or ())) or 1))
    path_size = max(count, 1) * dim * (dim if variant.greedy else 1)
    if variant.path and path_size > MAX_RODEO_PATH_SIZE:
        raise TooLargeError(
            f"With ?path=true, points times columns (squared, if greedy) is at most {MAX_RODEO_PATH_SIZE:,},"
            f" but here it is {path_size:,}."
        )
    seconds = estimate.rodeo_work(count, variant)
    if seconds > MAX_RODEO_SECONDS:
        raise TooLargeError(
            f"This rodeo could take {seconds:,.0f} core-seconds, and the limit is {MAX_RODEO_SECONDS}."
            " Ask for fewer points or resamples, or run it with the library on the stream's snapshot."
        )
    return seconds


def _written(result: RodeoResult | GlobalRodeoResult, estimate: Estimate) -> dict[str, Any]:
    arrays = ["bandwidths", "relevant", "effective_size", "uncertain"]
    found: dict[str, Any] = {"relevant_columns": result.relevant_columns, "columns": estimate.schema.columns}
    if isinstance(result, RodeoResult):
        arrays += ["outside", "point_mass"]
        found["log_density"] = result.logpdf.tolist()
        if result.paths is not None:
            found["paths"] = [written(path) for path in result.paths]
    elif result.path is not None:
        found["path"] = written(result.path)
    return {name: np.asarray(getattr(result, name)).tolist() for name in arrays} | found | source.basis(estimate)
