"""What the rodeo answers."""

from dataclasses import dataclass

from pavestream.numerics.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class RodeoResult:
    """The rodeo's answers at m query points in d columns.

    Attributes:
        bandwidths: (m, d) standard deviations h_j of the Gaussian kernel, in the data's units. An irrelevant
            column keeps its starting bandwidth, about its range (more past 16 columns).
        relevant: (m, d) whether the density around the query departs from uniform along the column.
        logpdf: (m,) the log density; -inf outside declared bounds and finite everywhere else.
        effective_size: (m,) how many equally weighted points the density at the query stands on.
        outside: (m,) the query is beyond the bulk of the data. The answer is that of the nearest place
            within it, with a log density that falls with the distance.
        point_mass: (m,) the query is on a repeated value or a constant column. A bandwidth is then at its
            floor, which sets the height of the density.
        uncertain: (m,) the whole sample is worth under 1,000 points, so relevant columns may be missed.
    """

    bandwidths: Floats
    relevant: Bools
    logpdf: Floats
    effective_size: Floats
    outside: Bools
    point_mass: Bools
    uncertain: Bools
