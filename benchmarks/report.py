"""Timing, and printing results as Markdown tables."""

import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*values: object) -> None:
    print(
        "|", " | ".join(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values), "|", flush=True
    )
