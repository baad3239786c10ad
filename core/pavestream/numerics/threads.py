"""Sharing a batch among the processor's cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numba

_Result = TypeVar("_Result")

CORES: int = numba.config.NUMBA_NUM_THREADS  # those that the process may use, unless the variable says fewer

WORTH_SHARING = 1 << 15  # values of a batch, which take about twice as long to ingest as a thread takes to wake

_own = threading.local()


def in_chunks(job: Callable[[slice], _Result], count: int, size: int) -> list[_Result]:
    """The results of `job` on successive slices of range(count), of which there is at least one."""
    if count <= size:
        return [job(slice(0, count))]
    return together([partial(job, slice(start, min(start + size, count))) for start in range(0, count, size)])


def together(jobs: Sequence[Callable[[], _Result]]) -> list[_Result]:
    """The results of some jobs, which have all ended when this returns or raises.

    The caller does the first. Each thread takes the next when it is free, so a busy core delays little.
    """
    if len(jobs) == 1:
        return [jobs[0]()]
    results: list[Any] = [None] * len(jobs)
    left = list(range(len(jobs) - 1, 0, -1))

    def work(number: int | None) -> None:
        try:
            while number is not None:
                results[number], number = jobs[number](), _take(left)
        finally:
            left.clear()  # after an error, the others stop too

    helpers = []
    with suppress(RuntimeError):  # no thread can start, as once the main thread has ended
        for _ in range(min(CORES, len(jobs)) - 1):
            helpers.append(_pool().submit(lambda: work(_take(left))))
    try:
        work(0)
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    if error := next(filter(None, errors), None):
        raise error
    return results


def _take(left: list[int]) -> int | None:
    try:
        return left.pop()
    except IndexError:
        return None


def _pool() -> ThreadPoolExecutor:
    """Each calling thread has helpers of its own, so that they have its priority. A fork makes new ones."""
    if getattr(_own, "process", None) != os.getpid():
        _own.process, _own.pool = os.getpid(), ThreadPoolExecutor(CORES - 1, "pavestream")
    pool: ThreadPoolExecutor = _own.pool
    return pool
