"""Which times a stream believes. Every batch is given its time of arrival, so the machine's date plays no part."""

from contextlib import suppress

import numpy as np
import pytest

from pavestream import DensityStream, InputError
from tests.core.test_time import DAY, SMALL, T0, YEAR, assert_holds, normal

HOUR = {"bucket": "1m", "retention": "1h", "memory": SMALL}


def reopened(stream):
    return DensityStream.from_bytes(stream.to_bytes())


@pytest.mark.parametrize("present", [T0, T0 + YEAR], ids=["current", "replayed"])
@pytest.mark.parametrize("lead", [9 * 3600, 50 * YEAR])
@pytest.mark.parametrize("rows", [20, 5000])
def test_a_whole_batch_from_the_future_expires_nothing(present, lead, rows):
    stream, points = DensityStream(**HOUR), normal(1000)
    stream.update(points, times=T0 - np.linspace(1800, 0, 1000), arrival=present)
    assert stream.update(normal(rows), times=present + lead + np.arange(rows) / 100, arrival=present).ahead == rows
    assert stream.update(normal(10), times=T0 + 5, arrival=present + 5).accepted == 10
    assert (stream.count, stream.clock) == (1010 + rows, T0 + 5)
    assert_holds(reopened(stream).between(T0 - 1800, T0), points[:-1])


def test_a_sender_whose_clock_stays_wrong_fades_nothing():
    stream = DensityStream(half_life="1h")
    stream.update(normal(100), times=T0, arrival=T0)
    for second in range(30):
        stream = reopened(stream)
        stream.update(normal(20), times=T0 + YEAR + second, arrival=T0 + second)
    assert (stream.weight, stream.clock) == (pytest.approx(700), T0)


def test_a_simulation_runs_on_into_the_future():
    stream = DensityStream(**HOUR)
    for day in range(20):
        stream.update(normal(100, seed=day), times=T0 + day * DAY, arrival=T0)
    assert_holds(stream, normal(100, seed=19))


@pytest.mark.parametrize("settings", [HOUR, {"half_life": "1h", "bucket": "1m", "memory": SMALL}])
@pytest.mark.parametrize("present", [T0, T0 + YEAR], ids=["current", "replayed"])
@pytest.mark.parametrize("lead", [1800, 9 * 3600, YEAR, 50 * YEAR])
@pytest.mark.parametrize(("batches", "rows", "spread"), [(1, 20, 0), (2, 20, 5), (6, 3000, 5), (12, 1, 0)])
def test_a_few_wild_batches_cost_no_history(settings, present, lead, batches, rows, spread):
    stream, points, times = DensityStream(**settings), normal(20_000), T0 - np.linspace(3000, 60, 20_000)
    stream.update(points, times=times, arrival=present)
    stream.update(normal(10), times=T0, arrival=present)
    if lead < 3600 and "half_life" in settings:
        lead *= 4  # within one half-life, many times are trusted
    for batch in range(batches):
        stream.update(normal(rows), times=T0 + lead + batch * lead + np.linspace(0, spread, rows), arrival=present)
        assert stream.nbytes <= SMALL
        if present == T0 or (batches, spread) == (1, 0):  # it is in the future, or is a single date
            assert (stream.clock, stream.expired) == (T0, 0)
    stream = reopened(stream)
    for second in range(1, 17):
        assert stream.update(normal(10), times=T0 + second, arrival=present + second).accepted == 10
        assert (stream.clock, stream.count) == (T0 + second, 20_010 + batches * rows + 10 * second)
    weights = 0.5 ** ((T0 - times) / 3600) if "half_life" in settings else None
    assert_holds(stream.between(T0 - 3000, T0), points, weights)
    assert stream.to_bytes()[8] == 2  # the doubt is over


def test_a_wild_date_a_little_ahead_expires_nothing_early():
    stream = DensityStream(bucket="1h", retention="30d", memory=SMALL)
    stream.update(normal(5000), times=T0 - np.linspace(30 * DAY, 0, 5000), arrival=T0 + YEAR)
    stream.update(normal(50), times=T0 + 3 * DAY, arrival=T0 + YEAR)
    assert (stream.count, stream.clock) == (5050, T0)


@pytest.mark.parametrize("wild", [T0 + DAY, T0 + YEAR, T0 + 50 * YEAR])
def test_a_file_that_ends_in_a_wild_date_is_kept(wild):
    stream, points = DensityStream(**HOUR), normal(1020)
    stream.update(points, times=np.append(T0 + np.arange(1000), np.full(20, wild)), arrival=T0 + YEAR)
    assert_holds(reopened(stream).last("1h"), points[:1000])


@pytest.mark.parametrize("rows", [10, 4000])
def test_a_real_jump_shows_at_once_outlasts_a_straggler_and_then_leaves_no_trace(rows):
    stream, old, new = DensityStream(**HOUR), normal(5000, seed=1), normal(20 * rows)
    stream.update(old, times=T0 + np.arange(5000) / 10, arrival=T0 + YEAR)
    for minute, batch in enumerate(np.split(new, 20)):
        if minute == 2:
            stream.update(old[:5], times=T0 + 500, arrival=T0 + YEAR)
            copy = reopened(stream)
        for each in (stream, copy) if minute >= 2 else (stream,):
            each.update(batch, times=T0 + DAY + 60 * minute + np.linspace(0, 59, rows), arrival=T0 + YEAR)
        if minute != 2:
            assert_holds(stream, new[: (minute + 1) * rows])
    assert stream.to_bytes() == copy.to_bytes()
    assert not any(value.tobytes() in stream.to_bytes() for value in old[::100, 0])


@pytest.mark.parametrize("settings", [HOUR, {"bucket": "1m"}, {"bucket": "1m", "half_life": "1h"}])
@pytest.mark.parametrize("rows", [5, 30_000])
@pytest.mark.parametrize("times", [None, T0, T0 - YEAR])
def test_a_wild_first_batch_does_not_shut_out_the_rest(settings, rows, times):
    stream, points = DensityStream(**settings), normal(rows + 100)
    stream.update(points[:rows], times=T0 + 50 * YEAR, arrival=T0)
    assert stream.last("1m").count_in() == pytest.approx(rows)
    assert stream.update(points[rows:], times=times, arrival=T0).accepted == 100
    assert stream.clock == (times or T0)
    assert_holds(reopened(stream), points)
    assert stream.between(stream.clock, stream.clock + 60).count_in() == pytest.approx(rows + 100)


def test_a_stream_from_the_future_is_not_merged_over_a_sound_one():
    sound, wild = DensityStream(**HOUR), DensityStream(**HOUR)
    sound.update(normal(100), times=T0, arrival=T0)
    wild.update(normal(5), times=T0 + YEAR, arrival=T0)
    for one, other in ((sound, wild), (wild, sound)):
        with pytest.raises(InputError, match="future"):
            one.merge(other, arrival=T0)
    assert (sound.count, wild.count) == (100, 5)


@pytest.mark.parametrize("how", ["after", "before", "merged"])
def test_a_backfill_leaves_a_live_stream_live(how):
    stream, old = DensityStream(**HOUR), DensityStream(**HOUR)
    if how != "before":
        stream.update(normal(20), arrival=T0)
    (old if how == "merged" else stream).update(normal(50), times=T0 - 3000, arrival=T0)
    stream.merge(old, arrival=T0)
    if how == "before":
        stream.update(normal(20), arrival=T0)
    stream = reopened(stream)
    stream.expire(T0 + 1800)
    assert stream.count == 20
    assert stream.update(normal(1), arrival=T0 + 3000).ahead == 0


def test_a_sparse_stream_that_keeps_up_with_the_present_needs_no_witnesses():
    stream = DensityStream(**HOUR)
    stream.update(normal(50), times=T0, arrival=T0 + 1)
    stream = reopened(stream)
    assert stream.update(normal(1), times=T0 + DAY, arrival=T0 + DAY + 1).ahead == 0
    assert (stream.count, stream.last("15m").span) == (1, (T0 + DAY, T0 + DAY + 60))


@pytest.mark.parametrize("rows", [5, 2000])
def test_points_that_come_days_early_keep_their_times(rows):
    times = T0 + np.random.default_rng(0).permutation(np.append(np.arange(30_000), np.full(rows, 6 * DAY)))
    times = np.append(times, T0 + 30_000 + np.arange(30_000))
    stream, points = DensityStream(bucket="1m", retention="1w", memory=SMALL), normal(len(times))
    for at in range(0, len(times), 3000):
        stream.update(points[at : at + 3000], times=times[at : at + 3000], arrival=T0 + YEAR)
    assert_holds(stream.between(T0 + 5 * DAY), points[times > T0 + DAY])


def test_a_date_without_dashes_is_a_date():
    stream = DensityStream(bucket="1d")
    stream.update([1, 2, 3], times=["20231115", "20231115", "20231116"])
    assert stream.between("20231115", "20231116").span == (T0, T0 + DAY)


@pytest.mark.parametrize("seed", range(40))
def test_no_run_of_odd_batches_loses_count_or_spoils_a_snapshot(seed):
    rng = np.random.default_rng(seed)
    settings = [HOUR, {"bucket": "1m"}, {"half_life": "10m"}, {"bucket": 1, "half_life": 60, "retention": 100}]
    stream, other = (DensityStream(**settings[seed % 4] | {"memory": SMALL}) for _ in range(2))
    present, sent = T0, 0
    for _ in range(12):
        present += rng.choice([0, 1, 600, DAY])
        rows, lead = rng.choice([1, 2, 9, 2000]), rng.choice([0, 0, -900, 9 * 3600, -YEAR, YEAR, 50 * YEAR])
        times = None if rng.random() < 0.2 else present + lead + rng.choice([0, 60, DAY]) * rng.random(rows)
        target = other if rng.random() < 0.2 else stream
        target.update(normal(rows), times=times, arrival=present)
        sent += rows
        assert stream.count + stream.expired + other.count + other.expired == sent
        assert reopened(target).to_bytes() == target.to_bytes()
        assert not target.count or target.count_in() == pytest.approx(target.weight, rel=1e-4)
    with suppress(InputError):
        stream.merge(other, arrival=present)
        assert not other.count or stream.count + stream.expired == sent
    assert reopened(stream).count == stream.count
