"""The splits of a paving."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pavestream.numerics.arrays import Floats

Nodes = NDArray[np.uint32]


class Tree(NamedTuple):
    """With s splits, nodes 0 to s - 1 are the splits, parents first, and node s + i is leaf i."""

    axis: Nodes  # (s,)
    plane: Floats  # (s,) a point on the plane goes right
    children: Nodes  # (s, 2)


NO_SPLITS = Tree(np.empty(0, np.uint32), np.empty(0), np.empty((0, 2), np.uint32))
