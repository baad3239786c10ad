"""Paving a part: to fit it into its room, or to make a summary of it for queries."""

from typing import NamedTuple

import numpy as np

from pavestream.numerics.arrays import Floats, frozen, within
from pavestream.summary.cells import GRAIN, WEIGHT, cell_size
from pavestream.summary.paving import Paving
from pavestream.summary.rows import Rows
from pavestream.summary.sample import Sample
from pavestream.summary.summary import Summary
from pavestream.summary.totals import Totals
from pavestream.timeline.guide import Guide
from pavestream.timeline.part import Packed, Part, totals_of
from pavestream.timeline.shape import Room, Shape

_FADED = 1e-6  # the share of the weight that a half-life may drop from the paving; it stays in the totals
_FILLED = 0.9  # of a sample's room
_GROWN = 0.85  # of the room for cells; the rest is for strays
_ENOUGH, _FEWEST = 40, 16_384  # points to choose splits by: for each leaf, and in all
_GOLDEN = (5**0.5 - 1) / 2


class _Contents(NamedTuple):
    """What a part holds within the bounds."""

    packed: Packed
    points: Floats
    weights: Floats
    paved: int
    worth: int  # how many points the weight amounts to


def is_crowded(part: Part, room: Room) -> bool:
    if part.packed is None:
        return len(part.points) > room.loose
    return len(part.points) > room.spare or len(part.packed.cells) > room.cells or len(part.packed.points) > room.sample


def pack(part: Part, shape: Shape, room: Room, guide: Guide | None = None) -> tuple[Part, Guide | None]:
    """The part without loose points, and the guide for the next one."""
    packed, points, weights, paved, worth = contents = _contents(part, shape)
    cells = packed.cells
    if len(points) or len(cells) > room.cells:
        pooled = guide.pool(points, weights, cells, room.cells, worth) if guide else None
        cells, guide = _paved_anew(contents, shape, room, guide, part.earliest) if pooled is None else (pooled, guide)
    sample = _draw(contents, room.sample, _seed(part, shape))
    sampled, sampled_weights = sample.rows.view()
    totals = totals_of([part], part.latest, None)
    packed = Packed(totals, paved, cells, sampled.copy(), sampled_weights.copy(), sample.threshold)
    return part._replace(points=np.empty((0, len(shape.bounds))), weights=np.empty(0), packed=packed), guide


def _paved_anew(
    contents: _Contents, shape: Shape, room: Room, old: Guide | None, earliest: float
) -> tuple[Floats, Guide]:
    """Of many points, a part is enough to choose the splits."""
    packed, points, weights, _, worth = contents

    def grown(points: Floats, weights: Floats) -> Guide:
        summary = _new_summary(shape)
        summary.budget = summary.budget._replace(leaves=int(_GROWN * room.cells))
        survey = np.concatenate([packed.points, points]), np.concatenate([packed.weights, weights])
        summary.sample.rows, summary.pending = Rows(0, *survey), Rows(0, points, weights)
        summary.paved, summary.paving = worth, old.paving if old else None
        return Guide(Paving(*summary.grown(packed.cells)[:2]), earliest)

    if (size := max(_ENOUGH * room.cells, _FEWEST)) < len(points) // 2:
        rows = (np.arange(size) * _GOLDEN % 1 * len(points)).astype(np.int64)  # in step with no pattern of rows
        guide = grown(points[rows], weights[rows] * (weights.sum() / weights[rows].sum()))
        if (cells := guide.pool(points, weights, packed.cells, room.cells, worth)) is not None:
            return cells, guide
    guide = grown(points, weights)
    return guide.paving.leaves.cells, guide


def summarise(part: Part, shape: Shape, most_leaves: float = np.inf) -> Summary:
    contents, summary = _contents(part, shape), _new_summary(shape)
    summary.budget = summary.budget._replace(leaves=int(min(summary.budget.leaves, most_leaves)))
    summary.totals = totals_of([part], part.latest, None)
    summary.sample = _draw(contents, summary.budget.sample, _seed(part, shape))
    summary.pave(frozen(contents.points), frozen(contents.weights))
    summary.paved, summary.faded = contents.paved, contents.paved - contents.worth
    if len(contents.packed.cells):
        summary.regrow(np.concatenate([summary.cells, contents.packed.cells]))
    return summary


def sample_of(part: Part, shape: Shape) -> Sample:
    return _draw(_contents(part, shape), _new_summary(shape).budget.sample, _seed(part, shape))


def worth_of(part: Part, shape: Shape) -> float:
    """How many points of equal weight it is worth, within the bounds. A whole weight counts as one point."""
    packed, _, weights, paved, _ = _contents(part, shape)
    return _worth(weights, packed.cells, paved)


def cells_of(part: Part, shape: Shape) -> Floats:
    """Those of its slots, and as many as one slot has for all its loose points."""
    loose = part._replace(size=len(part.points), packed=None)
    packs = part.packed, pack(loose, shape, shape.allowance.slot)[0].packed if loose.size else None
    return np.concatenate([each.cells for each in packs if each])


def _seed(part: Part, shape: Shape) -> int:
    """Each part draws other numbers, and so does each draw from one."""
    return shape.seed + (part.size << 64) + (hash(part.earliest) % 2**64 << 128)


def _new_summary(shape: Shape) -> Summary:
    return Summary(shape.bounds, shape.units, shape.allowance.view, shape.seed)


def _contents(part: Part, shape: Shape) -> _Contents:
    points, weights, dim = part.points, part.weights, len(shape.bounds)
    if np.isfinite(shape.bounds).any() and not (inside := within(points, shape.bounds)).all():
        points, weights = points[inside], weights[inside]
    packed = part.packed or Packed(Totals(dim), 0, np.empty((0, cell_size(dim))), points[:0], weights[:0], 0.0)
    paved = packed.paved + len(points)
    if not (shape.layout.half_life and paved):
        return _Contents(packed, points, weights, paved, paved)
    total = weights.sum() + packed.cells[:, WEIGHT].sum()
    least = _FADED * total / (len(points) + len(packed.cells))
    if len(weights) and weights.min() < least:
        points, weights = points[weights >= least], weights[weights >= least]
    cells = packed.cells[packed.cells[:, WEIGHT] >= least]
    kept = packed.weights >= (least if len(points) else min(least, packed.weights.max()))
    packed = packed._replace(cells=cells, points=packed.points[kept], weights=packed.weights[kept])
    return _Contents(packed, points, weights, paved, _worth(weights, cells, paved))


def _worth(weights: Floats, cells: Floats, paved: int) -> int:
    total = weights.sum() + cells[:, WEIGHT].sum()
    squares = np.square(weights / total).sum() + (cells[:, WEIGHT] / total * (cells[:, GRAIN] / total)).sum()
    return round(1 / max(float(squares), 1 / paved)) or 1


def _draw(contents: _Contents, capacity: int, seed: int) -> Sample:
    packed, points, weights, *_ = contents
    sample = Sample(points.shape[1], capacity, seed)
    heaviest = weights.max(initial=0)
    if len(points) + len(packed.points) > capacity:  # knowing the threshold spares drawing rows only to drop them
        threshold = float(weights.sum() + packed.weights.sum()) / (_FILLED * capacity)
        sample.threshold = threshold if threshold >= max(heaviest, packed.weights.max(initial=0) / 2) else 0.0
    if len(packed.points):
        sample.add_drawn(packed.points, packed.weights)
    if heaviest > 1:
        sample.add(points, weights)
    elif weights.min(initial=1) == 1:
        sample.add(points, None)
    else:
        sample.add_drawn(points, weights)
    sample.threshold = max(sample.threshold, packed.threshold)
    return sample
