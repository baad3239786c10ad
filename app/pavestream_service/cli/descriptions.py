"""The reports of `pavestream list` and `pavestream describe`."""

from collections.abc import Sequence

import numpy as np

from pavestream_service.cli.report import Column, Report, date, names_of
from pavestream_service.client import Answer
from pavestream_service.formats import results

_LISTED = ("name", "count", "columns", "dim", "nbytes")
_NAMES_SHOWN = 8


def listing(streams: Sequence[Answer], for_people: bool) -> Report:
    rows = [results.fields(each, *_LISTED) for each in streams]
    table: list[Column] = [("name", [each.name for each in streams])]
    table += [(name, np.array([row[name] or 0 for row in rows])) for name in ("count", "nbytes", "dim")]
    names = [list(each.columns or ()) for each in streams]
    if for_people:
        names = [each[:_NAMES_SHOWN] + ["..."] * (len(each) > _NAMES_SHOWN) for each in names]
    notes = [] if streams else ["There are no streams yet. `pavestream ingest NAME FILE` makes one."]
    return Report({"streams": rows}, [*table, ("columns", [", ".join(each) for each in names])], notes)


def description(of: Answer) -> Report:
    fields = vars(of)
    notes = [f"{of.name}: {of.count:,} points in {of.nbytes / 2**20:.3g} of {of.memory / 2**20:.4g} MiB"]
    if of.weight != of.count:
        notes.append(f"Weight: {of.weight:,.10g}")
    if of.outside:
        notes.append(f"Outside the declared bounds: {of.outside:,}")
    if fields.get("start") is not None:
        notes.append(f"Time: {date(of.start)} to {date(of.end)}")
    if kept := [f"{name} {fields[name]:,.10g} s" for name in ("bucket", "retention", "half_life") if fields.get(name)]:
        notes.append(f"Settings: {', '.join(kept)}")
    table: list[Column] = [("column", names_of(of))]
    if of.count:
        table += [("mean", of.mean), ("deviation", np.sqrt(np.diag(of.covariance)))]
    if of.bounds:
        lower, upper = np.array(of.bounds, dtype=float).T
        table += [
            (name, np.where(np.isfinite(side), side, np.nan)) for name, side in (("lower", lower), ("upper", upper))
        ]
    return Report(fields, table, notes)
