"""A stream as bytes. docs/format.md describes the layout."""

import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pavestream.errors import FormatError
from pavestream.numerics.arrays import within
from pavestream.schema import LARGEST_VALUE, Schema
from pavestream.settings import Settings, read_settings
from pavestream.summary.cells import GRAIN, LOW, WEIGHT, cell_size
from pavestream.summary.grow import Leaves
from pavestream.summary.lattice import GAP, STEP, STRETCH
from pavestream.summary.paving import Paving
from pavestream.summary.rows import Rows
from pavestream.summary.summary import Summary
from pavestream.summary.tree import Tree

VERSION = 1
_MAGIC = b"PAVESTRM"
_PREFIX = struct.Struct("<8sIII")  # magic, version, length of the header, CRC-32 of all that follows


def encode(settings: Settings, schema: Schema, summary: Summary | None) -> bytes:
    header: dict[str, Any] = {
        "columns": schema.columns,
        "bounds": schema.bounds and [[x if math.isfinite(x) else None for x in pair] for pair in schema.bounds],
        "units": settings.units,
        "memory": settings.memory,
        "seed": settings.seed,
        "summary": None,
    }
    arrays: list[NDArray[Any]] = []
    if summary:
        totals, sample, paving = summary.totals, summary.sample, summary.paving
        header["summary"] = {
            "dim": summary.dim,
            "count": totals.count,
            "weight": totals.weight,
            "paved": summary.paved,
            "threshold": sample.threshold,
            "random": [hex(word) for word in sample.random_state],
            "sample": sample.rows.size,
            "pending": summary.pending.size,
            "leaves": len(summary.cells),
            "fullest": paving.leaves.fullest if paving else 0.0,
        }
        arrays = [totals.mean_parts, totals.lower_covariance, *sample.rows.view(), *summary.pending.view()]
        if paving:
            arrays += [
                paving.frame[:, :STRETCH],
                *paving.leaves.tree,
                paving.leaves.cells,
                paving.leaves.ranks,
            ]
    text = json.dumps(header).encode()
    parts: list[bytes | memoryview] = [
        text,
        *(np.ascontiguousarray(a, a.dtype.newbyteorder("<")).reshape(-1).data for a in arrays),
    ]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, len(text), checksum), *parts])


def decode(data: bytes) -> tuple[Settings, Schema, Summary | None]:
    """Kernels trust their input, so everything that they rely on is checked here."""
    if len(data) < _PREFIX.size or data[: len(_MAGIC)] != _MAGIC:
        raise FormatError("these bytes are not a pavestream summary")
    _, version, length, checksum = _PREFIX.unpack_from(data)
    if version != VERSION:
        raise FormatError(f"the summary has format version {version}, but this release reads version {VERSION}")
    body = memoryview(data)[_PREFIX.size :]
    try:
        _require(zlib.crc32(body) == checksum, "its checksum does not match")
        header = json.loads(bytes(body[:length]))
        settings, schema = read_settings(*(header[k] for k in ("columns", "bounds", "units", "memory", "seed")))
        arrays, summary = _Arrays(body[length:]), None
        if header["summary"] is not None:
            schema = schema.having(_whole(header["summary"]["dim"]), None)
            summary = settings.new_summary(schema)
            _restore(summary, header["summary"], arrays)
        _require(not arrays.rest, "bytes are left over")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError(f"the summary is damaged: {error}") from None
    return settings, schema, summary


class _Arrays:
    def __init__(self, rest: memoryview) -> None:
        self.rest = rest

    def take(self, *shape: int, kind: str = "f8") -> NDArray[Any]:
        array = np.frombuffer(self.rest, "<" + kind, math.prod(shape))
        self.rest = self.rest[array.nbytes :]
        return array.reshape(shape).astype(kind)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _whole(value: Any, most: int = 2**62) -> int:
    _require(type(value) is int and 0 <= value <= most, f"{value!r} is not a count from 0 to {most}")
    return int(value)


def _amount(value: Any) -> float:
    _require(0 <= value < 1e250, f"{value!r} is not a weight")
    return float(value)


def _check_points(summary: Summary, points: NDArray[Any], weights: NDArray[Any]) -> None:
    _require((np.abs(points) <= LARGEST_VALUE).all() and within(points, summary.bounds).all(), "a point is astray")
    _require(((weights > 0) & (weights < 1e250)).all(), "a weight is out of range")


def _restore(summary: Summary, fields: dict[str, Any], arrays: _Arrays) -> None:
    dim, budget, totals, sample = summary.dim, summary.budget, summary.totals, summary.sample
    totals.count, totals.weight = _whole(fields["count"]), _amount(fields["weight"])
    totals.mean_parts, totals.lower_covariance = arrays.take(2, dim), arrays.take(dim, dim)
    _require(totals.count and totals.weight and np.isfinite(totals.mean_parts).all(), "its totals are unusable")
    summary.paved = _whole(fields["paved"], totals.count)
    sample.threshold = _amount(fields["threshold"])
    sample.random_state = [int(word, 16) for word in fields["random"]]
    size = _whole(fields["sample"], budget.sample)
    sample.rows = Rows(budget.sample, arrays.take(size, dim), arrays.take(size))
    pending = _whole(fields["pending"], min(budget.pending - 1, summary.paved))
    summary.pending = Rows(budget.pending, arrays.take(pending, dim), arrays.take(pending))
    for rows in (sample.rows, summary.pending):
        _check_points(summary, *rows.view())
    leaves = _whole(fields["leaves"], budget.leaves)
    _require(bool(size) == bool(summary.paved) == bool(pending or leaves), "its points are missing")
    if leaves:
        summary.paving = _read_paving(summary, arrays, leaves, _amount(fields["fullest"]))


def _read_paving(summary: Summary, arrays: _Arrays, leaves: int, fullest: float) -> Paving:
    dim, splits = summary.dim, leaves - 1
    frame = np.hstack([arrays.take(dim, STRETCH), np.ones((dim, 1)), summary.bounds])
    tree = Tree(arrays.take(splits, kind="u4"), arrays.take(splits), arrays.take(splits, 2, kind="u4"))
    cells, ranks = arrays.take(leaves, cell_size(dim)), arrays.take(leaves)
    _require(np.isfinite(frame[:, :STRETCH]).all() and (frame[:, [STEP, GAP]] >= 0).all(), "its frame is unusable")
    _require(
        (tree.axis < dim).all()
        and (np.abs(tree.plane) <= LARGEST_VALUE).all()
        and (tree.children > np.arange(splits)[:, None]).all()
        and np.array_equal(np.sort(tree.children, axis=None), np.arange(1, 2 * splits + 1)),
        "its splits do not form a tree",
    )
    low, high = cells[:, LOW : LOW + dim], cells[:, LOW + dim : LOW + 2 * dim]
    _check_points(summary, np.vstack([low, high]), cells[:, [WEIGHT, GRAIN]])
    moments_fit = (np.abs(cells[:, LOW + 2 * dim :]) <= 1e6 * cells[:, [WEIGHT]]).all()
    _require(moments_fit and (low <= high).all(), "a cell is unusable")
    return Paving(Leaves(tree, cells, ranks, fullest), frame)
