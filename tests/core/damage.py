"""Summaries as a faulty writer would leave them: altered, but with a checksum that matches."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np

# Each was written by the first release of its version. They must open in every later one, so they are never
# written again. Two hold 5,000 standard Gaussian points, the second column folded to be positive, and 3 points
# outside the bounds. In version 2 they came 25 a second, with 2 points a day too late and 1 a day ahead.
# Version 3 had 500 points in 200 seconds, and then 40 a day later, beyond its retention.
VERSION_1, VERSION_2, VERSION_3 = (
    (Path(__file__).parent / "fixtures" / f"version{version}.summary").read_bytes() for version in (1, 2, 3)
)
T0 = 1_700_006_400.0  # the first time in versions 2 and 3

_NUMBERS = [0.0, -1.0, 0.5, 1e300, -1e300, 1e-320, 1e-200, 1e200, np.nan, np.inf, -np.inf, 1e30, 1e11, -1e11, T0]
_VALUES = [*_NUMBERS, 0, 1, -1, 512, 2**31, 2**36, 2**61, 2**63, 10**400, None, True, "", "1m", "\ud800", [], [[]], {}]


def resealed(data):
    return data[:16] + struct.pack("<I", zlib.crc32(data[20:])) + data[20:]


def damaged(data, count, seed):
    """Pairs of what was done, and the bytes."""
    rng, end = np.random.default_rng(seed), 20 + struct.unpack_from("<I", data, 12)[0]
    for _ in range(count):
        header, arrays, done = json.loads(data[20:end]), bytearray(data[end:]), []
        for _ in range(rng.choice([1, 1, 2])):
            done.append(_alter_header(header, rng) if rng.random() < 0.6 else _alter_arrays(arrays, rng))
        text = json.dumps(header).encode()
        yield done, resealed(data[:12] + struct.pack("<II", len(text), 0) + text + arrays)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _alter_header(header, rng):
    places = list(_places(header))
    holder, key = places[rng.integers(len(places))]
    old, how = holder[key], rng.random()
    if how < 0.05:
        return key, holder.pop(key), "removed"
    if how < 0.4 and type(old) in (int, float):
        holder[key] = [old + 1, old - 1, old + 60, old * 2, old * 1000, old // 2][rng.integers(6)]
    else:
        holder[key] = json.loads(json.dumps(_VALUES[rng.integers(len(_VALUES))]))
    return key, old, holder[key]


def _alter_arrays(arrays, rng):
    """The small arrays lie near the ends, so those get most of the damage."""
    words = len(arrays) // 8 - 1
    near = int(words ** rng.random())
    at = [8 * (near - 1), len(arrays) - 8 * near, 8 * int(rng.integers(words))][rng.integers(3)]
    new = struct.pack("<d", rng.choice(_NUMBERS)) if rng.random() < 0.8 else rng.bytes(8)
    arrays[at : at + 8] = new
    return at, struct.unpack("<d", new)
