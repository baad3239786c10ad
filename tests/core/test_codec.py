"""Summaries as bytes."""

import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream, FormatError, InputError, NoDataError
from tests.core.damage import T0, VERSION_1, VERSION_2, VERSION_3, damaged, resealed


def test_version_1_opens_whole():
    stream = DensityStream.from_bytes(VERSION_1)
    assert (stream.count, stream.weight, stream.outside) == (5003, 5003, 3)
    assert (stream.columns, stream.memory, stream.seed) == (("x", "größe"), 2**20, 5)
    assert stream.schema.bounds == ((-np.inf, np.inf), (0, np.inf))
    np.testing.assert_allclose(stream.mean, [0, 0.8], atol=0.03)
    at = np.array([[0, 0.1], [1, 1], [-1, 0.5]])
    np.testing.assert_allclose(stream.pdf(at), 2 * stats.norm.pdf(at).prod(axis=1), rtol=0.1)
    stream.update(np.abs(np.random.default_rng(0).normal(size=(50_000, 2))))
    assert stream.count == 55_003


def test_version_2_opens_whole():
    stream = DensityStream.from_bytes(VERSION_2)
    assert (stream.count, stream.outside, stream.expired, stream.clock) == (5004, 3, 2, T0 + 4999 / 25)
    assert (stream.columns, stream.bucket, stream.retention, stream.half_life) == (("x", "größe"), 60, 600, 3600)
    assert stream.buckets() == [(T0 + 60 * at, T0 + 60 * at + 60, n) for at, n in enumerate([1500, 1503, 1500, 500])]
    ages = stream.clock - np.concatenate([T0 + np.arange(5000) / 25, [T0 + 70] * 3, [stream.clock]])
    assert stream.weight == pytest.approx((0.5 ** (ages / 3600)).sum(), rel=1e-12)
    np.testing.assert_allclose(stream.between(T0, T0 + 180).mean, [0, 0.8], atol=0.03)
    at = np.array([[0, 0.1], [1, 1], [-1, 0.5]])
    np.testing.assert_allclose(stream.last("4m").pdf(at), 2 * stats.norm.pdf(at).prod(axis=1), rtol=0.15)
    stream.update(np.ones((100, 2)), times=T0 + np.linspace(699, 700, 100))
    assert (stream.count, stream.expired) == (3604, 1502)


def test_version_3_opens_whole():
    stream = DensityStream.from_bytes(VERSION_3)
    assert (stream.count, stream.expired, stream.clock) == (40, 500, T0 + 86400 + 39)
    stream.update([[0, 0]], times=T0 + 200)
    assert (stream.count, stream.expired, stream.last("10m").count) == (541, 0, 501)


def test_merges_stop_before_the_count_overflows():
    stream = DensityStream(memory=2**20)
    stream.update(np.arange(1024))
    for _ in range(50):
        stream.merge(stream)
    with pytest.raises(InputError, match="at most"):
        stream.merge(stream)
    assert DensityStream.from_bytes(stream.to_bytes()).count == 2**60


def test_an_empty_stream_keeps_its_settings():
    stream = DensityStream.from_bytes(DensityStream(["a", "b"], [(0, None), None], [1, 2], 2**22, 3).to_bytes())
    assert (stream.columns, stream.units, stream.memory, stream.seed) == (("a", "b"), (1, 2), 2**22, 3)
    with pytest.raises(NoDataError):
        stream.logpdf([1, 1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a pavestream summary"),
        (b"\x80\x04" + bytes(99), "not a pavestream summary"),
        (VERSION_1[:8] + b"\x63" + VERSION_1[9:], "format version 99"),
        (VERSION_1[:-1], "checksum"),
        (resealed(VERSION_1[:-8]), "damaged"),
        (resealed(VERSION_1 + bytes(8)), "left over"),
    ],
    ids=["empty", "pickle", "newer", "cut short", "array cut short", "too long"],
)
def test_bad_bytes_are_refused(data, message):
    with pytest.raises(FormatError, match=message):
        DensityStream.from_bytes(data)


def test_altered_bytes_are_refused_or_harmless():
    """With the checksum mended, as a faulty writer would leave it."""
    rng, refused = np.random.default_rng(0), 0
    points = np.abs(rng.normal(size=(3000, 2)))
    numbers = [0.0, -1.0, 1e300, -1e300, 1e-320, np.nan, np.inf, 1e30]
    for _ in range(300):
        data = bytearray(VERSION_1)
        at = len(data) - 8 * rng.integers(1, 1750)  # in the paving
        data[at : at + 8] = struct.pack("<d", rng.choice(numbers))
        try:
            stream = DensityStream.from_bytes(resealed(bytes(data)))
        except FormatError:
            refused += 1
            continue
        stream.update(points)
        assert np.isfinite(stream.logpdf(points)).all()
    assert 100 < refused < 300


@pytest.mark.parametrize("original", [VERSION_1, VERSION_2, VERSION_3], ids=["version 1", "version 2", "version 3"])
def test_whatever_opens_can_be_merged_fed_queried_and_saved(original):
    points, opened = np.abs(np.random.default_rng(0).normal(size=(3000, 2))), 0
    for done, data in damaged(original, 200, seed=1):
        tracemalloc.start()
        try:
            stream = DensityStream.from_bytes(data)
        except FormatError:
            continue
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 10 * len(data), done
        opened, sound = opened + 1, DensityStream.from_bytes(original)
        with suppress(InputError):  # other columns or settings
            sound.merge(stream)
        for each in (stream, sound):
            each.update(points, times=T0 + np.linspace(150, 300, 3000))
            assert DensityStream.from_bytes(each.to_bytes()).count == each.count, done
        with suppress(NoDataError):
            assert not np.isnan(stream.logpdf(points[:5])).any(), done
    assert 30 < opened < 150
