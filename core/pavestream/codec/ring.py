"""The fields and arrays of a stream with buckets or a half-life."""

import math
from typing import Any

import numpy as np

from pavestream.codec.fields import (
    Arrays,
    Written,
    amount,
    paving_arrays,
    read_cells,
    read_paving,
    read_rows,
    read_threshold,
    read_totals,
    require,
    whole,
)
from pavestream.numerics.arrays import Floats
from pavestream.timeline.clock import RECENT, WITNESSES, Clock
from pavestream.timeline.doubt import BATCHES, Doubt, History
from pavestream.timeline.guide import Guide
from pavestream.timeline.pack import is_crowded
from pavestream.timeline.part import Packed, Part
from pavestream.timeline.rows import Timed
from pavestream.timeline.shape import Shape
from pavestream.timeline.state import State
from pavestream.times import LAST_TIME


def write_history(history: History) -> Written:
    fields, arrays = _write_ring(history.state)
    if not (doubt := history.doubt):
        return fields, arrays
    hidden, more = _write_ring(doubt.hidden)
    return fields | {"doubt": doubt._asdict() | {"hidden": hidden}}, [*arrays, *more]


def read_history(shape: Shape, fields: dict[str, Any], arrays: Arrays) -> History:
    state = _read_ring(shape, fields, arrays)
    if (entry := fields.get("doubt")) is None:
        return History(state)
    hidden = _read_ring(shape, entry["hidden"], arrays)
    require(len(state.clock.readings) and len(hidden.clock.readings), "its clock is unusable")
    lead = whole(entry["lead"] + BATCHES) - BATCHES
    return History(state, Doubt(hidden, _time(entry["landed"]), lead, whole(entry["witnesses"])))


def _write_ring(state: State) -> Written:
    fields: dict[str, Any] = {
        "dim": state.staged.points.shape[1],
        "expired": state.expired,
        "live": state.live,
        "readings": state.clock.readings,
        "recent": state.clock.recent,
        "staged": len(state.staged.times),
        "waiting": len(state.since),
        "parts": [],
        "guide": None,
    }
    fields |= {"punctual": True} if state.clock.punctual else {}
    arrays = [*state.staged, *state.waiting, state.since]
    for part in state.parts:
        entry: dict[str, Any] = {"earliest": part.earliest, "latest": part.latest, "weight": part.weight}
        fields["parts"].append(entry)
        entry |= {"loose": len(part.points), "packed": None}
        arrays += [part.points, part.weights]
        if part.packed:
            totals, paved, cells, points, weights, threshold = part.packed
            entry["packed"] = {"count": totals.count, "weight": totals.weight, "paved": paved, "threshold": threshold}
            entry["packed"] |= {"sample": len(points), "cells": len(cells)}
            arrays += [totals.mean_parts, totals.lower_covariance, points, weights, cells]
    if guide := state.guide:
        leaves = guide.paving.leaves
        fields["guide"] = {"earliest": guide.earliest, "leaves": len(leaves.cells), "fullest": leaves.fullest}
        arrays += paving_arrays(guide.paving)
    return fields, arrays


def _read_ring(shape: Shape, fields: dict[str, Any], arrays: Arrays) -> State:
    layout, allowance, dim = shape.layout, shape.allowance, len(shape.bounds)
    readings, recent = _times(fields["readings"]), _times(fields["recent"])
    require(
        len(readings) <= WITNESSES and len(recent) <= RECENT and (np.diff(readings) > 0).all(), "its clock is unusable"
    )
    staged = _read_timed(arrays, whole(fields["staged"], allowance.staged), dim)
    waiting = _read_timed(arrays, whole(fields["waiting"], allowance.waiting), dim)
    since = _times(arrays.take(len(waiting.times)))
    whole(len(fields["parts"]), layout.slots)
    parts = tuple(_read_part(shape, entry, arrays) for entry in fields["parts"])
    guide = None
    if (entry := fields["guide"]) is not None:
        leaves = whole(entry["leaves"], allowance.slot.cells)
        require(leaves, "its guide is empty")
        guide = Guide(read_paving(arrays, shape.bounds, leaves, amount(entry["fullest"])), _time(entry["earliest"]))
    state = State(
        staged,
        waiting,
        since,
        parts,
        float(staged.times.min(initial=math.inf)),
        Clock(tuple(readings.tolist()), tuple(recent.tolist()), bool(fields.get("punctual"))),
        guide,
        live=bool(fields["live"]),
        size=whole(len(staged.times) + len(since) + sum(part.size for part in parts)),
        expired=whole(fields["expired"]),
    )
    require(len(readings) or 0 < state.size == len(since), "its points are missing")
    floor, now = layout.floor(state.now), state.now
    ends = [time for part in parts for time in (part.earliest, part.latest)]
    require(
        (np.diff([max(floor, -LAST_TIME), *ends, now]) >= 0).all()
        and all(part.latest < layout.slot(part.earliest, now)[1] for part in parts)
        and ((staged.times >= floor) & (staged.times <= now)).all()
        and (since <= now).all()
        and not (len(readings) and (waiting.times <= now).any()),
        "its times are out of order",
    )
    return state


def _read_part(shape: Shape, fields: dict[str, Any], arrays: Arrays) -> Part:
    dim, packed = len(shape.bounds), None
    points, weights = read_rows(arrays, whole(fields["loose"]), dim, None)
    size, weight = len(points), float(weights.sum())
    if (entry := fields["packed"]) is not None:
        totals = read_totals(entry, arrays, dim)
        paved = whole(entry["paved"], totals.count)
        sample = read_rows(arrays, whole(entry["sample"]), dim, shape.bounds)
        cells = read_cells(arrays, whole(entry["cells"]), shape.bounds)
        require(bool(paved) == bool(len(cells)) == bool(len(sample[0])), "the points of a bucket are missing")
        packed = Packed(totals, paved, cells, *sample, read_threshold(entry["threshold"], sample[1]))
        size, weight = size + totals.count, weight + totals.weight
    part = Part(
        _time(fields["earliest"]), _time(fields["latest"]), size, amount(fields["weight"]), points, weights, packed
    )
    usable = size and part.weight and math.isclose(part.weight, weight, rel_tol=1e-6, abs_tol=1e-200)
    require(usable and not is_crowded(part, shape.allowance.slot), "a bucket is unusable")
    return part


def _read_timed(arrays: Arrays, size: int, dim: int) -> Timed:
    return Timed(*read_rows(arrays, size, dim, None), _times(arrays.take(size)))


def _times(values: Any) -> Floats:
    times = np.array(values, np.float64)
    require(times.ndim == 1 and (np.abs(times) <= LAST_TIME).all(), "a time is out of range")
    return times


def _time(value: Any) -> float:
    return float(_times([value])[0])
