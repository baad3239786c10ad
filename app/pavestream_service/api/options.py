"""The options of a query: a JSON body by POST, or parameters of the same names."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar, get_args

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

from pavestream_service.api import requests, source
from pavestream_service.api.openapi import BINARY, OpenApi, parameter, takes
from pavestream_service.errors import BadInputError, TooLargeError
from pavestream_service.formats.media import JSON, NPY
from pavestream_service.formats.parts import corner, pairs
from pavestream_service.formats.table import parse_names
from pavestream_service.settings import MAX_OPTIONS_BYTES

_Route = Callable[[Request], Awaitable[Response]]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")
    ranges: ClassVar[tuple[OpenApi, ...]] = source.RANGE


_Options = TypeVar("_Options", bound=Options)


async def read(request: Request, kind: type[_Options]) -> _Options:
    if request.method == "GET" or not (body := await request.body()):
        return from_parameters(request, kind)
    requests.media_type(request, [JSON])
    if len(body) > MAX_OPTIONS_BYTES:
        raise TooLargeError(f"The options of a query take at most {MAX_OPTIONS_BYTES:,} bytes.")
    return kind.model_validate(listed(request, kind) | kind.model_validate_json(body).model_dump(exclude_unset=True))


def from_parameters(request: Request, kind: type[_Options]) -> _Options:
    return kind.model_validate(listed(request, kind))


def parameters(kind: type[Options]) -> list[OpenApi]:
    """Lists and objects are written as text."""
    found = []
    for name, schema in kind.model_json_schema()["properties"].items():
        as_text = name in _READERS or schema.get("type") in ("array", "object")
        found.append(parameter(name, "query", schema.pop("description", ""), **{} if as_text else {"schema": schema}))
    return found


def route(router: APIRouter, path: str, kind: type[Options], model: Any, **details: Any) -> Callable[[_Route], _Route]:
    """Serve a stream's query by GET and by POST."""

    formats = kind.model_json_schema()["properties"].get("format", {}).get("enum", ())
    answers: OpenApi = {
        "response_model": model,
        "responses": {200: {"content": {NPY: BINARY}}} if "npy" in formats else {},
        **details,
    }

    def add(serve: _Route) -> _Route:
        for method in ("GET", "POST"):
            body = {JSON: {"schema": kind.model_json_schema()}} if method == "POST" else None
            extra = takes(*kind.ranges, *parameters(kind), body=body, required=False)
            router.add_api_route("/{name}" + path, serve, methods=[method], openapi_extra=extra, **answers)
        return serve

    return add


_READERS: dict[str, Callable[[list[str]], Any]] = {
    "given": pairs,
    "lower": corner,
    "upper": corner,
    **dict.fromkeys(("bins", "k", "padding", "bandwidth"), lambda items: items[0] if len(items) == 1 else items),
    **dict.fromkeys(("marginal", "columns", "grid", "q", "levels"), list),
}


def listed(request: Request, kind: type[Options]) -> dict[str, Any]:
    """The options in the URL, not yet checked. An empty one is not given, but a bare switch must not pass for off."""
    found: dict[str, Any] = {}
    for name in kind.model_fields.keys() & request.query_params.keys():
        texts = request.query_params.getlist(name)
        items = [item for text in texts for item in parse_names(text) or ()]
        if items:
            found[name] = _READERS[name](items) if name in _READERS else texts[-1]
        elif name not in _READERS and bool in (get_args(each := kind.model_fields[name].annotation) or [each]):
            raise BadInputError(f"?{name}= is true or false.")
    return found
