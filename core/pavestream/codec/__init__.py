"""A stream as bytes. docs/format.md describes the layout."""

import math
from typing import Any

import numpy as np

from pavestream.codec.fields import Arrays, require, whole
from pavestream.codec.ring import read_history, write_history
from pavestream.codec.summary import read_summary, write_summary
from pavestream.envelope import Envelope
from pavestream.schema import Schema
from pavestream.settings import Settings, read_settings
from pavestream.summary.summary import Summary
from pavestream.timeline.doubt import History

_ENVELOPE = Envelope(b"PAVESTRM", 3, "summary")
_FIRST = ("columns", "bounds", "units", "memory", "seed")
_OF_TIME = ("bucket", "retention", "half_life")


def encode(settings: Settings, schema: Schema, held: Summary | History | None) -> bytes:
    """In the oldest version that can hold the stream."""
    header: dict[str, Any] = {
        "columns": schema.columns,
        "bounds": schema.bounds and [[x if math.isfinite(x) else None for x in pair] for pair in schema.bounds],
        "units": settings.units,
        "memory": settings.memory,
        "seed": settings.seed,
    }
    if layout := settings.layout:
        header |= {"bucket": layout.bucket, "retention": layout.retention, "half_life": layout.half_life}
    fields, arrays = (
        (None, []) if held is None else write_history(held) if isinstance(held, History) else write_summary(held)
    )
    version = 3 if isinstance(held, History) and held.doubt else 2 if layout else 1
    return _ENVELOPE.seal(version, header | {"summary": fields}, arrays)


def decode(data: bytes) -> tuple[Settings, Schema, Summary | History | None]:
    """Kernels trust their input, so everything that they rely on is checked here."""
    with _ENVELOPE.opened(data) as (version, header, body):
        settings, schema = read_settings(*(header[name] for name in (_FIRST if version == 1 else _FIRST + _OF_TIME)))
        arrays, fields = Arrays(body), header["summary"]
        held: Summary | History | None = None
        if fields is not None:
            schema = schema.having(whole(fields["dim"]), None)
            with np.errstate(all="ignore"):
                if settings.layout:
                    held = read_history(settings.shape(schema), fields, arrays)
                else:
                    held = read_summary(settings.new_summary(schema), fields, arrays)
        require(not arrays.rest, "bytes are left over")
    return settings, schema, held
