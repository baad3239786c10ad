"""When an estimate is reused, on a clock that the test moves."""

import asyncio
from types import SimpleNamespace

import pytest

from pavestream import DensityStream
from pavestream_service.streams import estimates
from pavestream_service.streams.activity import Activity
from pavestream_service.streams.workers import Pool
from tests.service.support import normal


@pytest.mark.parametrize(
    ("ingest_runs", "more_points", "seconds", "expected"),
    [(True, 50, 0.2, 10_000), (False, 50, 0.2, 10_050), (True, 200, 0.2, 10_200), (True, 50, 1.1, 10_050)],
    ids=["reused", "quiet", "too far behind", "too old"],
)
def test_reuse(monkeypatch, ingest_runs, more_points, seconds, expected):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(estimates, "time", clock)
    summary, activity, pool = DensityStream(), Activity(), Pool("fit", 1)

    async def second_count():
        fits = estimates.Estimates(summary, activity, pool)
        summary.update(normal(10_000))
        await fits.current()
        summary.update(normal(more_points))
        clock.monotonic = lambda: seconds
        if ingest_runs:
            activity.begin()
        return (await fits.current()).count

    assert asyncio.run(second_count()) == expected
    pool.close()
