"""Results as the fields of their JSON, for the routes and the commands alike. The client's results have them too."""

from typing import Any

DISTANCE = ("total_variation", "hellinger", "standard_error", "p_value", "significant", "columns")
_OF_TIME = ("bucket", "retention", "half_life", "clock", "expired")


def fields(of: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(of, name) for name in names}


def description(name: str, stream: Any, view: Any, moments: bool = True) -> dict[str, Any]:
    """The settings of a stream, and the totals of `view`, which is the stream or a range of it."""
    found = {"name": name, "count": view.count, **fields(stream, "columns", "dim", "nbytes")}
    found |= fields(view, "weight", "outside")
    found |= {of: getattr(view, of).tolist() if moments and view.count else None for of in ("mean", "covariance")}
    found |= {"bounds": stream.schema.bounds, **fields(stream, "units", "memory", "seed")}
    if stream.bucket or stream.half_life:
        found |= fields(stream, *_OF_TIME)
        found["start"], found["end"] = view.span or (None, None)
    return found


def comparison(found: Any) -> dict[str, Any]:
    """Without its grid."""
    return fields(found, *DISTANCE, "marginals", "pairs") | {
        side: [vars(region) | {"change": region.change, "text": str(region)} for region in getattr(found, side)]
        for side in ("gained", "lost")
    }


def step(found: Any) -> dict[str, Any]:
    own, other = (fields(window, "count", "start", "end") for window in (found.window, found.other))
    return own | fields(found, *DISTANCE, "finished") | {"other": other}
