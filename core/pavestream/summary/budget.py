"""How a stream's memory is shared out."""

from typing import NamedTuple

from pavestream.summary.jump import ENTRIES_PER_LEAF

_LEAST_LEAVES = 4
_LEAST_ROWS = 256


class Budget(NamedTuple):
    leaves: int
    pending: int  # rows
    sample: int  # rows
    estimate: int  # bytes
    scorer: int  # bytes


def _costs(dim: int) -> tuple[int, int]:
    """Bytes of a leaf, with its part of the tree and the jump table, and of a row of the sample."""
    return 8 * (2 + 3 * dim + dim * (dim + 1) // 2) + 68 + 4 * ENTRIES_PER_LEAF, 8 * (dim + 1)


def share(memory: int, dim: int) -> Budget:
    """A quarter goes to leaves, an eighth each to pending points and the density, 5/32 to the sample and 1/16 to
    anomaly scores. The rest covers the rodeo's float32 copy of the sample, its moments of the leaves (under
    1/32), the older sample that an estimate may still hold, and the totals.

    With few columns, leaves and rows stop at a number that keeps ingest within the CPU's cache and fits quick.
    That number grows with `memory` too.
    """
    leaf, row = _costs(dim)
    return Budget(
        leaves=memory // max(4 * leaf, 8192),
        pending=memory // max(8 * row, 1024),
        sample=memory // max(32 * row // 5, 1024),
        estimate=memory // 8,
        scorer=memory // 16,
    )


def least_memory(dim: int) -> int:
    leaf, row = _costs(dim)
    return max(_LEAST_LEAVES * 8 * leaf, _LEAST_ROWS * max(8 * row, 1024))
