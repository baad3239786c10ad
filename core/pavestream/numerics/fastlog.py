"""A logarithm that vectorises, which the C library's does not."""

import numpy as np

from pavestream.numerics.jit import inline

_ROOT_HALF_BITS = np.int32(0x3F3504F3)


@inline
def fast_log(x: np.float32) -> np.float32:
    """log(x) for a positive normal x, to float32 precision."""
    bits = np.float32(x).view(np.int32)
    power = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> np.int32(23))
    near_one = np.int32(bits - np.int32(power << np.int32(23))).view(np.float32)
    s = (near_one - np.float32(1)) / (near_one + np.float32(1))
    series = np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7))
    result: np.float32 = s * (np.float32(2) + s * s * series) + np.float32(power) * np.float32(0.6931471805599453)
    return result
