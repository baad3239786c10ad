"""The parts of a request that several routes read.

The busy routes take these from the request itself. FastAPI's injection of each would cost more than a query.
"""

import difflib
import functools
import inspect
import itertools
from collections.abc import Callable, Collection
from typing import Any, cast, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from pavestream import Schema
from pavestream_service.api import problems
from pavestream_service.errors import BadInputError, MediaTypeError
from pavestream_service.formats import media
from pavestream_service.formats.table import Selection, parse_names
from pavestream_service.settings import MAX_BATCH_ID_LENGTH
from pavestream_service.streams.freshness import Caller
from pavestream_service.streams.registry import Registry
from pavestream_service.streams.stream import Stream

_ALIKE, _MOST_CHECKED = 0.75, 16
_CHOOSING = "columns", "weights", "time"
_PLAIN = {"request": Request, "return": Response}


class _Router(APIRouter):
    """Its routes see every write that any replica acknowledged before the request came."""

    strict: bool
    advice: str

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **details: Any) -> None:
        super().add_api_route(path, endpoint, **details)
        route = cast(APIRoute, self.routes[-1])
        injecting = route.app
        # FastAPI has nothing to do for such an endpoint, and doing that takes a quarter of a small request's time.
        direct = inspect.iscoroutinefunction(endpoint) and get_type_hints(endpoint) == _PLAIN and not route.dependencies
        known = frozenset(
            each["name"] for each in (route.openapi_extra or {}).get("parameters", ()) if each["in"] == "query"
        )

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope, receive, send)
            if scope["query_string"] and not known.issuperset(request.query_params):
                self._check(request.query_params.keys() - known, known)
            await catch_up(request)
            answer: ASGIApp = injecting
            if direct:
                polled = scope["method"] == "GET"
                answer = await (scope["state"]["answers"].get(request, endpoint) if polled else endpoint(request))
            await answer(scope, receive, send)

        route.app = serve

    def _check(self, unknown: Collection[str], known: Collection[str]) -> None:
        """A misspelt parameter would get the answer to another question. Pollers add their own to get past caches."""
        for name in itertools.islice(unknown, _MOST_CHECKED):
            meant = difflib.get_close_matches(name[:60].lower(), known, 1, _ALIKE)
            if meant or self.strict:
                hint = f"Did you mean {meant[0]!r}?" if meant else f"This route has {', '.join(sorted(known))}."
                raise BadInputError(f"There is no parameter {name[:60]!r}. {hint}{self.advice}")


def router(tag: str, prefix: str = "/v1/streams", *, strict: bool = False, advice: str = "") -> APIRouter:
    """A strict one refuses every parameter that a route does not describe. `advice` ends such a refusal."""
    made = _Router(prefix=prefix, tags=[tag], responses=problems.documented())
    made.strict, made.advice = strict, advice
    return made


async def catch_up(connection: HTTPConnection) -> None:
    """Take in the other replicas' writes to the stream in the path, or to every stream if it names none."""
    await registry(connection).catch_up(connection.path_params.get("name"))


def registry(connection: HTTPConnection) -> Registry:
    found: Registry = connection.scope["state"]["registry"]
    return found


def stream_name(connection: HTTPConnection) -> str:
    name: str = connection.path_params["name"]
    return name


def stream(connection: HTTPConnection) -> Stream:
    """The one in the path."""
    return registry(connection).get(stream_name(connection))


def caller(connection: HTTPConnection, name: str | None = None) -> Caller:
    """What this connection has done with a stream, by default the one in the path."""
    return registry(connection).caller(connection.scope["client"], name or stream_name(connection))


def media_type(request: Request, accepted: Collection[str] = media.READERS) -> str:
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if given not in accepted:
        raise MediaTypeError(f"Set Content-Type to {' or '.join(accepted)}; it is {given or 'missing'}.")
    return given


def selection(connection: HTTPConnection, schema: Schema) -> Selection:
    if not connection.scope["query_string"] or connection.query_params.keys().isdisjoint(_CHOOSING):
        return _unchosen(schema.columns, schema.dim)
    given = connection.query_params
    columns, weights, time = map(given.get, _CHOOSING)
    return Selection(parse_names(columns), weights, time, expected=schema.columns, dim=schema.dim)


@functools.lru_cache(256)
def _unchosen(expected: tuple[str, ...] | None, dim: int | None) -> Selection:
    return Selection(expected=expected, dim=dim)


def flag(connection: HTTPConnection, name: str) -> bool:
    given = connection.query_params.get(name, "false") if connection.scope["query_string"] else "false"
    if given.lower() not in ("true", "1", "false", "0"):
        raise BadInputError(f"?{name}= is true or false.")
    return given.lower() in ("true", "1")


def asks_for(connection: HTTPConnection, form: str) -> bool:
    """Whether `?format=` names this form of an answer, which is otherwise JSON."""
    given = connection.query_params.get("format", "json") if connection.scope["query_string"] else "json"
    if given not in (form, "json"):
        raise BadInputError(f"?format= is json or {form}.")
    return given == form


def batch_id(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= MAX_BATCH_ID_LENGTH:
        raise BadInputError(f"An Idempotency-Key has 1 to {MAX_BATCH_ID_LENGTH} characters.")
    return key
