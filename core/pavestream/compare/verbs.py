"""Comparing summaries. Answers are remembered by a digest of the samples, so polling costs little until they change."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from pavestream.compare.analysis import Analysis
from pavestream.compare.finer import examine
from pavestream.compare.grid import MOST_BINS, change_grid
from pavestream.compare.pool import Side
from pavestream.compare.results import Comparison
from pavestream.errors import InputError
from pavestream.numerics.blas import one_blas_thread
from pavestream.query.arguments import Axis, read_axes, read_count, read_share
from pavestream.reading import match_columns
from pavestream.schema import Schema


@one_blas_thread
def compare(
    one: tuple[Schema, Side], other: tuple[Schema, Side], columns: Any, level: Any, grid: Any, bins: Any
) -> Comparison:
    schema, names, axes = _match(one[0], other[0], columns)
    sides = one[1].on(axes[0]), other[1].on(axes[1])
    mapped = [] if grid is None or isinstance(grid, bool) else _read_grid(schema, names, grid)
    count = read_count(bins, "bins", 1, MOST_BINS)
    found = _answer(sides, names, read_share(level, "level", ends=False))
    if grid is True:
        clearest = [*(found.pairs[0] if found.pairs and not found.marginals else ()), *found.columns, *names]
        mapped = sorted(names.index(name) for name in list(dict.fromkeys(clearest))[:2])
    return replace(found, grid=change_grid(sides, names, mapped, count)) if mapped else found


@cached(LRUCache(256), lambda sides, names, level: (*map(_digest, sides), tuple(names), level), threading.Lock())
def _answer(sides: tuple[Side, Side], names: Sequence[Axis], level: float) -> Comparison:
    return examine(Analysis.comparison, sides, names, level)


def _digest(side: Side) -> bytes:
    found = hashlib.sha256(np.ascontiguousarray(side.points).data)
    found.update(np.ascontiguousarray(side.weights).data)
    found.update(repr(side.paved and side.paved[:2]).encode())
    return found.digest()


def choose_columns(schema: Schema, columns: Any) -> tuple[list[int], list[Axis]]:
    """Their indices, and what answers call them."""
    axes = list(range(schema.dim or 0)) if columns is None else read_axes(schema, columns)
    if not axes:
        raise InputError("a comparison needs at least one column")
    return axes, [schema.columns[j] if schema.columns else j for j in axes]


def _match(one: Schema, other: Schema, columns: Any) -> tuple[Schema, list[Axis], tuple[list[int], list[int]]]:
    """The columns to compare, their names, and where each side has them: by name if both have names."""
    if one.dim != other.dim and not (one.columns and other.columns and columns is not None):
        advice = ": name those to compare in `columns`" if one.columns and other.columns else ""
        raise InputError(f"one stream has {one.dim} columns and the other {other.dim}{advice}")
    named = one if one.columns else other
    axes, names = choose_columns(named, columns)
    theirs = match_columns([one.columns[j] for j in axes], other.columns) if one.columns and other.columns else axes
    return named.on(axes), names, (axes, theirs)


def _read_grid(schema: Schema, names: list[Axis], grid: Any) -> list[int]:
    if schema.columns:
        axes = read_axes(schema, grid)
    else:  # indices are those of the stream, whichever of its columns are compared
        wanted = read_axes(Schema(dim=max(map(int, names)) + 1), grid)
        if missing := set(wanted) - set(names):
            raise InputError(f"column {min(missing)} of the grid is not among those compared")
        axes = [names.index(j) for j in wanted]
    if not 1 <= len(axes) <= 2:
        raise InputError(f"a grid has one or two columns, but {len(axes)} were given")
    return axes
