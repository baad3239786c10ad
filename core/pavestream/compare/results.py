"""What a comparison answers."""

from dataclasses import dataclass

import numpy as np

from pavestream.numerics.arrays import Floats
from pavestream.query.arguments import Axis
from pavestream.query.results import Grid


@dataclass(frozen=True)
class Distance:
    """How far apart two densities are.

    Attributes:
        total_variation: the share of the mass that moved, from 0 to 1.
        hellinger: from 0 to 1.
        standard_error: the most that sampling adds to or takes from `total_variation`, as one deviation.
        p_value: at least the chance of so clear a difference between two runs of one process.
        significant: whether that is within the level asked for.
        columns: those involved, the clearest first, by name or else by index. Empty unless significant.
    """

    total_variation: float
    hellinger: float
    standard_error: float
    p_value: float
    significant: bool
    columns: tuple[Axis, ...]


@dataclass(frozen=True)
class Region:
    """A closed box, and the share of each side's weight that lies in it.

    `lower` and `upper` have a value for every column, infinite on an open side. `box` has the same by column, without
    the columns that are open on both sides.
    """

    box: dict[Axis, tuple[float, float]]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    mass: float
    other_mass: float

    @property
    def change(self) -> float:
        return self.mass - self.other_mass

    @property
    def where(self) -> str:
        """The box in words."""
        sides = [
            f"{low:.6g} ≤ " * (low > -np.inf)
            + (axis if isinstance(axis, str) else f"column {axis}")
            + f" ≤ {high:.6g}" * (high < np.inf)
            for axis, (low, high) in self.box.items()
        ]
        return ", ".join(sides)

    def __str__(self) -> str:
        return f"{self.where}: from {self.other_mass:.1%} to {self.mass:.1%}"


@dataclass(frozen=True, eq=False)
class ChangeGrid(Grid):
    """Both sides in the same bins. `axes` are its columns, by name or else by index."""

    other_mass: Floats
    axes: tuple[Axis, ...]

    @property
    def change(self) -> Floats:
        return self.mass - self.other_mass


@dataclass(frozen=True)
class Comparison(Distance):
    """How a stream differs from another. All but `grid` are empty unless the difference is significant.

    Attributes:
        marginals: the columns whose own distribution changed.
        pairs: the pairs of columns whose dependence changed.
        gained, lost: where the stream has more mass than the other, and less; the largest change first.
        grid: a map of one or two columns, if one was asked for.
    """

    marginals: tuple[Axis, ...]
    pairs: tuple[tuple[Axis, Axis], ...]
    gained: tuple[Region, ...]
    lost: tuple[Region, ...]
    grid: ChangeGrid | None = None
