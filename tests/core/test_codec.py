"""Summaries as bytes."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pavestream import DensityStream, FormatError, NoDataError

# Written by the first release from 5,000 standard Gaussian points, the second column folded to be positive, and
# 3 points outside the bounds. It must open in every later release, so it is never written again.
VERSION_1 = (Path(__file__).parent / "fixtures" / "version1.summary").read_bytes()


def resealed(data):
    return data[:16] + struct.pack("<I", zlib.crc32(data[20:])) + data[20:]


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
