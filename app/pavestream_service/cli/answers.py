"""The report of each `pavestream query`."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.query.arguments import read_axes
from pavestream_service.cli.files import STANDARD
from pavestream_service.cli.report import Column, Report, date, names_of
from pavestream_service.cli.sources import Source, reply
from pavestream_service.client import RemoteView
from pavestream_service.formats import results

_OF_CELLS = ("lower", "upper", "weight", "effective_size", "volume", "mean", "covariance")


def density(source: Source, files: Sequence[Path], listed: Sequence[str]) -> Report:
    points = _points(source, files, listed)
    logs = _where_whole(source.density.logpdf, points)
    with np.errstate(over="ignore"):
        return _beside(source, points, {"density": np.exp(logs), "log_density": logs})


def anomaly(source: Source, files: Sequence[Path], listed: Sequence[str], explain: bool) -> Report:
    points = _points(source, files, listed)
    found = _beside(source, points, {"score": _where_whole(source.view.anomaly, points)})
    if not explain:
        return found
    shares = _where_whole(source.view.explain, points)
    fields = {**found.fields, "shares": shares, "columns": source.schema.columns}
    return Report(fields, [*found.columns, *_spread(source.schema, shares, "share of ")])


def coverage(source: Source, files: Sequence[Path], listed: Sequence[str], level: float) -> Report:
    region = source.density.coverage(level)
    found = {"level": region.level, "threshold": region.threshold, "log_threshold": region.log_threshold}
    if not (files or listed):
        return _one_row(source, found)
    points = source.points(files, listed)
    inside = {"contains": _where_whole(region.contains, points) == 1}
    at = _beside(source, points, inside | {"coverage_level": _where_whole(source.density.coverage_level, points)})
    return Report(found | dict(at.fields), at.columns)


def rodeo(source: Source, files: Sequence[Path], listed: Sequence[str], **options: Any) -> Report:
    points = source.points(files, listed) if files or listed else None
    found = source.view.rodeo(points, **{name: value for name, value in options.items() if value})
    fields = results.fields(
        found, "bandwidths", "relevant", "relevant_columns", "columns", "effective_size", "uncertain"
    )
    fields |= source.basis
    notes = ["The sample is small, so columns that matter may be missed."] * bool(np.any(found.uncertain))
    if points is None:
        columns = [("column", names_of(source.schema)), ("relevant", found.relevant), ("bandwidth", found.bandwidths)]
        return Report(fields, columns, notes)
    at = _beside(source, points, {"log_density": found.logpdf})
    relevant = ("relevant", [", ".join(map(str, each)) for each in found.relevant_columns])
    fields |= {"log_density": found.logpdf, "outside": found.outside, "point_mass": found.point_mass}
    return Report(fields, [*at.columns, *_spread(source.schema, found.bandwidths, "bandwidth of "), relevant], notes)


def probability(source: Source, lower: str | None, upper: str | None) -> Report:
    return _one_row(source, {"probability": source.density.probability(*source.corners(lower, upper))})


def count_in(source: Source, lower: str | None, upper: str | None) -> Report:
    weight = source.view.count_in(*source.corners(lower, upper))
    return _one_row(source, {"count_in": weight, "share": min(weight / source.description.weight, 1.0)})


def quantile(source: Source, q: Sequence[float]) -> Report:
    values = source.density.quantile(list(q))
    fields = {"q": q, "quantiles": values, "columns": source.schema.columns} | source.basis
    return Report(fields, [("q", np.array(q)), *_spread(source.schema, values)])


def sample(source: Source, n: int, seed: int | None) -> Report:
    points = source.density.sample(n, seed)
    return Report({"points": points, "columns": source.schema.columns} | source.basis, _spread(source.schema, points))


def grid(source: Source, columns: str | None, bins: int, lower: str | None, upper: str | None) -> Report:
    chosen = source.columns(columns)
    axes = read_axes(source.schema, chosen or range(source.schema.dim))
    names = [names_of(source.schema)[axis] for axis in axes]
    drawn = SimpleNamespace(columns=source.schema.columns and tuple(names), dim=len(axes))
    found = source.density.grid(chosen, bins, *source.corners(lower, upper, drawn))
    fields = {"columns": found.columns, "edges": found.edges, "density": found.density, "mass": found.mass.sum()}
    values = [*np.meshgrid(*found.centres, indexing="ij"), found.density, found.mass]
    return Report(fields | source.basis, list(zip([*names, "density", "mass"], map(np.ravel, values), strict=True)))


def cells(source: Source, columns: str | None, limit: int) -> Report:
    chosen = source.columns(columns)
    found = source.view.cells(chosen, limit) if isinstance(source.view, RemoteView) else source.view.cells(chosen)
    parts = {name: getattr(found, name)[:limit] for name in _OF_CELLS}
    rows = [dict(zip(parts, each, strict=True)) for each in zip(*parts.values(), strict=True)]
    shown = SimpleNamespace(columns=found.columns, dim=found.lower.shape[1])
    table = [*_sides(shown, parts["lower"], parts["upper"]), ("weight", parts["weight"])]
    return Report({"cells": rows, "columns": found.columns} | source.basis, table)


def histogram(source: Source, columns: str | None, **options: Any) -> Report:
    paving = fitted_histogram(source, columns, options)
    cells = {"lower": paving.lower, "upper": paving.upper, "density": paving.values, "mass": paving.mass}
    fields = {"columns": paving.columns, "root": paving.root, "leaves": paving.leaves, "cells": cells} | source.basis
    return Report(
        fields, [*_sides(paving, paving.lower, paving.upper), ("density", paving.values), ("mass", paving.mass)]
    )


def fitted_histogram(source: Source, columns: str | None, options: dict[str, Any]) -> Any:
    paving = source.view.histogram(**{name: value for name, value in options.items() if value is not None})
    return paving.marginal(source.columns(columns)) if columns else paving


def compare(source: Source, other: Source, columns: str | None, level: float) -> Report:
    return _compared(source, source.view.compare(other.view, columns=source.columns(columns), level=level), other.basis)


def compare_with_before(source: Source, columns: str | None, level: float) -> Report:
    if isinstance(source.view, RemoteView):
        from pavestream_service.client.comparisons import read_comparison

        found = json.loads(reply(source.view, "compare", columns=columns, level=level))
        return _compared(source, read_comparison(found, source.schema.columns), found["other"])
    before = source.view.before()
    found = source.view.compare(before, columns=source.columns(columns), level=level)
    return _compared(source, found, {"count": before.count, "start": before.span[0], "end": before.span[1]})


def _compared(source: Source, found: Any, other: dict[str, Any]) -> Report:
    notes = [
        f"Total variation {found.total_variation:.3f} ± {found.standard_error:.3f}, p = {found.p_value:.2g}: "
        + (f"they differ in {', '.join(map(str, found.columns))}." if found.significant else "no more than noise.")
    ]
    regions = found.gained + found.lost
    table = [("region", [each.where for each in regions]), *_gathered(regions, ("mass", "other_mass", "change"))]
    return Report(results.comparison(found) | source.basis | {"other": other}, table, notes)


def drift(source: Source, step: str | None, columns: str | None, level: float) -> Report:
    steps = source.view.drift(step, columns=source.columns(columns), level=level)
    table: list[Column] = [("start", [date(each.window.start) for each in steps])]
    table += [*_gathered([each.window for each in steps], ["count"])]
    table += [*_gathered(steps, ("total_variation", "standard_error", "p_value", "significant"))]
    table += [("columns", [", ".join(map(str, each.columns)) for each in steps])]
    return Report(
        {"steps": [*map(results.step, steps)]},
        table,
        [] if steps else ["It takes two windows with points to measure drift."],
    )


def _points(source: Source, files: Sequence[Path], listed: Sequence[str]) -> Floats:
    return source.points(files if files or listed or sys.stdin.isatty() else [STANDARD], listed)


def _where_whole(query: Callable[[Floats], Any], points: Floats) -> Floats:
    """A row with a missing value gets NaN, so that answers stay in step with the rows of a file."""
    if np.isfinite(points).all():
        return np.asarray(query(points))
    whole = np.isfinite(points).all(axis=1)
    known = query(points[whole])
    found = np.full((len(points), *known.shape[1:]), np.nan)
    found[whole] = known
    return found


def _spread(schema: Any, values: Floats, prefix: str = "") -> list[Column]:
    return [(prefix + name, column) for name, column in zip(names_of(schema), values.T, strict=True)]


def _sides(schema: Any, lower: Floats, upper: Floats) -> list[Column]:
    pairs = zip(_spread(schema, lower, "lower "), _spread(schema, upper, "upper "), strict=True)
    return [side for pair in pairs for side in pair]


def _gathered(rows: Sequence[Any], names: Sequence[str]) -> list[Column]:
    return [(name, np.array([getattr(row, name) for row in rows])) for name in names]


def _beside(source: Source, points: Floats, found: dict[str, Any]) -> Report:
    return Report(found | source.basis, [*_spread(source.schema, points), *found.items()])


def _one_row(source: Source, found: dict[str, float]) -> Report:
    return Report(found | source.basis, [(name, np.array([value])) for name, value in found.items()])
