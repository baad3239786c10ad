"""Expressions over the histograms of streams. An expression is data, and is never run as code."""

import time
from typing import Any

from fastapi import Request, Response

from pavestream import MappedPaving, NoDataError, Schema, StreamView
from pavestream.mapped.deferred import error_so_far
from pavestream.mapped.expression import Expression, Term
from pavestream.mapped.partition import MAX_LEAVES
from pavestream_service.api import histogram_limits, openapi, pavings_options, polling, requests, source
from pavestream_service.api.models import column_names, reply
from pavestream_service.api.options import parameters, read
from pavestream_service.api.pavings_options import Answer, AtPoints, Question, Sample, Used, Values
from pavestream_service.api.points import read_points
from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats.media import JSON
from pavestream_service.settings import MAX_DENSITY_POINTS, MAX_HISTOGRAM_SECONDS

router = requests.router("pavings", "/v1/pavings", strict=True, advice=" A time range goes beside its `stream`.")

_QUESTIONS: dict[str, type[Question]] = {
    "values": Values,
    "integral": pavings_options.Integral,
    "l1_distance": pavings_options.L1Distance,
    "probability": pavings_options.Probability,
    "coverage": pavings_options.Coverage,
    "sample": pavings_options.Sample,
    "rows": pavings_options.Rows,
    "geojson": pavings_options.GeoJson,
}


async def _answer(request: Request, question: Question) -> Response:
    expression = Expression(question.tree())
    terms = [_read_term(term, question.tolerance) for term in expression.terms]
    if sum(options.get("seconds") or 0 for _, _, options in terms) > MAX_HISTOGRAM_SECONDS:
        raise TooLargeError(f"The chains of an expression get {MAX_HISTOGRAM_SECONDS} s in all. Give each `seconds`.")
    views = [await source.view(request, name, during) for name, during, _ in terms]

    def answer() -> Response:
        deadline, fitted, used = time.monotonic() + 2 * MAX_HISTOGRAM_SECONDS, [], []

        def check_time() -> None:
            if time.monotonic() > deadline:
                raise TooLargeError(f"The expression takes over {2 * MAX_HISTOGRAM_SECONDS} s. Use coarser histograms.")

        for view, (name, _, options) in zip(views, terms, strict=True):
            check_time()
            try:
                paving, basis = _fit(request, view, options)
            except NoDataError as error:
                raise NoDataError(f"the stream {name!r}: {error}") from None
            fitted.append(paving)
            used.append(Used(stream=name, **basis))
        paving = question.part(expression.evaluate(fitted, question.tolerance, MAX_LEAVES, check_time))
        own = question.answer(paving)
        columns, root = column_names(paving.schema), paving.root.tolist()
        return reply({**own, **Answer(columns=columns, root=root, error=error_so_far(paving), histograms=used)})

    return await histogram_limits.pool(request, [options for _, _, options in terms]).run(answer)


def _fit(request: Request, view: StreamView, options: dict[str, Any]) -> tuple[MappedPaving, source.Basis]:
    if options.get("method") == "kde":
        basis = source.basis(view)
        return histogram_limits.fit_kde(request, view, options), basis
    fitted = histogram_limits.fit(request, view, options)
    return fitted, source.basis(fitted)


def _read_term(term: Term, tolerance: float) -> tuple[str, source.Range, dict[str, Any]]:
    options = dict(term)
    name, during = options.pop("stream"), source.Range(*(options.pop(field, None) for field in source.Range._fields))
    if not all(type(each) in (str, int, float, type(None)) for each in during):
        raise BadInputError("Each of last, start and end is a number or a text.")
    if options.get("method") == "kde":
        return name, during, histogram_limits.bounded_kde(options, tolerance)
    return name, during, histogram_limits.bounded(options)


def _add_routes(name: str, kind: type[Question]) -> None:
    listed = [each for each in parameters(kind) if each["name"] != "points"]
    listed += [openapi.POINT | {"required": kind is Values}] if issubclass(kind, AtPoints) else []

    async def ask(request: Request) -> Response:
        question = await read(request, kind)
        if (
            isinstance(question, AtPoints)
            and not question.points
            and (kind is Values or "point" in request.query_params)
        ):
            question.points = (await read_points(request, Schema(), MAX_DENSITY_POINTS, in_body=False)).points.tolist()
        if isinstance(question, Sample) and question.seed is None:
            polling.draw_afresh(request)
        return await _answer(request, question)

    body = {"required": True, "content": {JSON: {"schema": kind.model_json_schema()}}}
    optional = [each | {"required": False} for each in listed]
    for method, extra in (("GET", {"parameters": listed}), ("POST", {"parameters": optional, "requestBody": body})):
        details: dict[str, Any] = {"name": name, "description": kind.__doc__, "openapi_extra": extra}
        router.add_api_route(f"/{name}", ask, methods=[method], response_model=Answer, **details)


for _name, _kind in _QUESTIONS.items():
    _add_routes(_name, _kind)
