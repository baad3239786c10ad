"""The OpenAPI descriptions of the parameters and bodies that several routes read."""

from typing import Any

from pavestream_service.formats import media

OpenApi = dict[str, Any]


def parameter(name: str, place: str, description: str, **more: Any) -> OpenApi:
    return {"name": name, "in": place, "description": description, "schema": {"type": "string"}, **more}


NAME = parameter("name", "path", "The stream.", required=True, example="flights")
COLUMNS = parameter("columns", "query", "`a,b`: picks these columns, or names those of unnamed rows.")
WEIGHTS = parameter("weights", "query", "The column that holds the weights.")
TIME = parameter("time", "query", "The column that holds the times, as epoch seconds or dates.")
BATCH_ID = parameter("Idempotency-Key", "header", "A request that is repeated with one key counts once.")
SCORE = parameter("score", "query", "Score each row before it is learnt.", schema={"type": "boolean"})
EXPLAIN = parameter("explain", "query", "Say which columns make each point unusual.", schema={"type": "boolean"})
AS_NPY = parameter("format", "query", "`npy` answers an array of the log densities, scores or coverage levels.")
POINT = parameter(
    "point",
    "query",
    "A point's values, separated by commas. Repeat it for several points.",
    required=True,
    schema={"type": "array", "items": {"type": "string"}},
    example=["0.5,1"],
)

BINARY = {"schema": {"type": "string", "format": "binary"}}

_NUMBERS = {"type": "array", "items": {"type": ["number", "null"]}}
ROWS = {
    media.JSON: {
        "schema": {
            "type": "object",
            "required": ["points"],
            "additionalProperties": False,
            "properties": {
                "points": {"type": "array", "items": {"anyOf": [_NUMBERS, {"type": "object"}]}},
                "weights": _NUMBERS,
                "times": {"type": "array", "items": {"type": ["number", "string", "null"]}},
                "columns": {"type": "array", "items": {"type": "string"}},
            },
        },
        "examples": {
            "arrays": {"value": {"points": [[0.5, 1.0], [0.7, 1.2]]}},
            "objects": {"value": {"points": [{"x": 0.5, "y": 1.0}, {"x": 0.7, "y": 1.2}]}},
        },
    },
    media.CSV: {"schema": {"type": "string"}, "example": "x,y\n0.5,1.0\n0.7,1.2\n"},
    media.NDJSON: {"schema": {"type": "string"}, "example": '{"x": 0.5, "y": 1.0}\n{"x": 0.7, "y": 1.2}\n'},
    **dict.fromkeys((media.NPY, media.ARROW, media.ARROW_FILE, media.PARQUET), BINARY),
}


def takes(*parameters: OpenApi, body: OpenApi | None = None, required: bool = True) -> OpenApi:
    """A route's `openapi_extra`: the stream's name, these parameters, and a body of one of these types."""
    described: OpenApi = {"parameters": [NAME, *parameters]}
    if AS_NPY in parameters:
        described["responses"] = {"200": {"content": {media.NPY: BINARY}}}
    if body is not None:
        described["requestBody"] = {"required": required, "content": body}
    return described
