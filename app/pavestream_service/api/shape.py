"""The shape of a density: boxes, grids, quantiles, samples, cells and kernel estimates."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from pavestream import Density, Grid
from pavestream_service.api import histogram_limits, options, polling, requests, source
from pavestream_service.api.models import Basis, column_names, reply, reply_npy, written, written_items
from pavestream_service.api.openapi import BINARY
from pavestream_service.api.shape_options import (
    BoxOptions,
    CellOptions,
    Corners,
    GridOptions,
    KdeOptions,
    Part,
    QuantileOptions,
    SampleOptions,
)
from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats.media import BYTES
from pavestream_service.formats.parts import columns
from pavestream_service.settings import FEWEST_TO_SHOW, MAX_GRID_BINS, MAX_REPLY_VALUES

router = requests.router("queries")

_Numbers = list[float | None]


class Named(Basis):
    columns: Annotated[list[str] | None, Field(description="Those of this answer, if the stream has names.")]


class Probability(Basis):
    probability: float


class CountIn(Basis):
    count_in: Annotated[float, Field(description="The weight in the box: its count, if points have no weights.")]
    share: Annotated[float, Field(description="Of the stream's weight.")]


class Binned(Named):
    edges: Annotated[list[list[float]], Field(description="For each column, one more than it has bins.")]
    density: Annotated[list[_Numbers] | _Numbers, Field(description="The mean over each bin, by first column first.")]
    mass: Annotated[float, Field(description="The probability of the whole grid.")]


class Sample(Named):
    points: list[list[float]]


class Quantiles(Named):
    q: list[float]
    quantiles: Annotated[list[list[float]], Field(description="For each share, a value for each column.")]
    mean: _Numbers
    covariance: list[_Numbers]


class Cell(TypedDict):
    lower: list[float]
    upper: list[float]
    weight: float
    effective_size: float
    volume: float | None
    mean: Annotated[_Numbers | None, Field(description="null if it would give away single points.")]
    covariance: list[_Numbers] | None


class Cells(Named):
    cells: list[Cell]
    leaves: Annotated[int, Field(description="How many there are in all.")]


_route = partial(options.route, router)


async def _ask(request: Request, asked: Part, answer: Callable[[Density, Basis], Response]) -> Response:
    estimate = await source.estimate(request)
    pool = requests.registry(request).workers.query
    return await pool.run(lambda: answer(asked.of(estimate), source.basis(estimate)))


def _check_reply(values: int, most: int, what: str) -> None:
    if values > most:
        raise TooLargeError(f"An answer has at most {most:,} {what}, but this one would have {values:,}.")


@_route("/probability", BoxOptions, Probability)
async def probability(request: Request) -> Response:
    """The mass of a closed box under the smooth density."""
    asked = await options.read(request, BoxOptions)

    def answer(density: Density, basis: Basis) -> Response:
        return reply(Probability(probability=density.probability(*asked.corners(density.schema)), **basis))

    return await _ask(request, asked, answer)


@_route("/count_in", Corners, CountIn)
async def count_in(request: Request) -> Response:
    """The weight that fell in a closed box, read from the finest cells without smoothing."""
    asked, view = await options.read(request, Corners), await source.view(request)

    def answer() -> CountIn:
        weight = view.count_in(*asked.corners(view.schema))
        return {"count_in": weight, "share": min(weight / view.weight, 1.0), **source.basis(view)}

    return reply(await requests.registry(request).workers.query.run(answer))


@_route("/grid", GridOptions, Binned | list[dict[str, float | None]])
async def grid(request: Request) -> Response:
    """A marginal or conditional of one or two columns in equal bins, for plots."""
    asked = await options.read(request, GridOptions)
    if asked.columns is not None:
        if asked.marginal is not None:
            raise BadInputError("A grid takes its columns as `columns` or as `marginal`, but not both.")
        asked.marginal = asked.columns

    def answer(density: Density, basis: Basis) -> Response:
        bins = asked.bins if isinstance(asked.bins, list) else [asked.bins] * min(density.dim, 2)
        _check_reply(math.prod(bins), MAX_GRID_BINS, "bins")
        found = density.grid(None, bins, *asked.corners(density.schema))
        if asked.format == "rows":
            return reply(grid_rows(found, density=found.density, mass=found.mass))
        edges, names = [each.tolist() for each in found.edges], column_names(density.schema)
        mass = float(found.mass.sum())
        return reply(Binned(columns=names, edges=edges, density=written(found.density), mass=mass, **basis))

    return await _ask(request, asked, answer)


def grid_rows(found: Grid, **values: Any) -> msgspec.Raw:
    """An object for each bin, with its centre as `x` and `y`: a column's own name could clash with a value's."""
    fields = dict(zip("xy", np.meshgrid(*found.centres, indexing="ij"), strict=False)) | values
    table = np.stack(list(fields.values()), -1).reshape(-1, len(fields))
    return written_items(dict(zip(fields, row.tolist(), strict=True)) for row in table)


@_route("/sample", SampleOptions, Sample)
async def sample(request: Request) -> Response:
    """Independent draws of the density. They are not points of the stream."""
    asked = await options.read(request, SampleOptions)
    dim = requests.stream(request).schema.dim or 1
    _check_reply(asked.n * dim, MAX_REPLY_VALUES, "numbers (points times the stream's columns)")

    if asked.seed is None:
        polling.draw_afresh(request)

    def answer(density: Density, basis: Basis) -> Response:
        points = density.sample(asked.n, asked.seed)
        if asked.format == "npy":
            return reply_npy(points)
        return reply(Sample(points=written(points), columns=column_names(density.schema), **basis))

    return await _ask(request, asked, answer)


@_route("/quantile", QuantileOptions, Quantiles)
async def quantile(request: Request) -> Response:
    """Each column's quantiles, with the mean and the covariance."""
    asked = await options.read(request, QuantileOptions)

    def answer(density: Density, basis: Basis) -> Response:
        quantiles, names = density.quantile(asked.q).tolist(), column_names(density.schema)
        mean, covariance = density.mean.tolist(), density.covariance.tolist()
        return reply(
            Quantiles(q=asked.q, quantiles=quantiles, mean=mean, covariance=covariance, columns=names, **basis)
        )

    return await _ask(request, asked, answer)


@_route("/cells", CellOptions, Cells)
async def cells(request: Request) -> Response:
    """The finest cells, with their cached weight, mean and covariance."""
    asked, view = await options.read(request, CellOptions), await source.view(request)

    def answer() -> Response:
        found = view.cells(asked.columns and columns(asked.columns, view.schema))
        count, dim = min(asked.limit, len(found)), found.mean.shape[1]
        _check_reply(count * dim * (dim + 3), MAX_REPLY_VALUES, "numbers (choose fewer columns, or a lower limit)")
        fields = {name: getattr(found, name)[:count].tolist() for name in Cell.__annotations__}
        rows = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
        for row in rows:
            if row["effective_size"] < FEWEST_TO_SHOW:
                row["mean"] = row["covariance"] = None
        return reply({"cells": rows, "leaves": len(found), "columns": found.columns, **source.basis(view)})

    return await requests.registry(request).workers.query.run(answer)


@_route("/paved_kde", KdeOptions, None, response_class=Response, responses={200: {"content": {BYTES: BINARY}}})
async def paved_kde(request: Request) -> Response:
    """The Gaussian kernel estimate of one or two columns, as the bytes that `MappedPaving.from_bytes` reads."""
    asked, view = await options.read(request, KdeOptions), await source.view(request)
    chosen = {"columns": columns(asked.columns or [], view.schema), "bandwidth": asked.bandwidth}
    bounded = histogram_limits.bounded_kde(chosen, asked.tolerance)
    return await histogram_limits.pool(request, [bounded]).run(
        lambda: Response(histogram_limits.fit_kde(request, view, bounded).to_bytes(), media_type=BYTES)
    )
