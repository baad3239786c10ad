"""An exponential that vectorises, which the C library's does not."""

import numpy as np

from pavestream.numerics.jit import inline

_LOWEST = np.float32(-87.0)  # the result is still a normal float32
_LOG2_E = np.float32(1.4426950408889634)
# log 2 in two parts; the first is short, so its product with a small integer is exact.
_LOG_2_HIGH = np.float32(0.693359375)
_LOG_2_LOW = np.float32(-2.12194440e-4)


@inline
def fast_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 88, to a relative error of 3e-7. Below -87 it is 0, never a slow subnormal."""
    bounded = x if x > _LOWEST else _LOWEST
    power = np.rint(bounded * _LOG2_E)
    rest = bounded - power * _LOG_2_HIGH - power * _LOG_2_LOW
    series = np.float32(1 / 120) + rest * np.float32(1 / 720)
    series = np.float32(1 / 24) + rest * series
    series = np.float32(1 / 6) + rest * series
    series = np.float32(1 / 2) + rest * series
    series = np.float32(1) + rest * series
    series = np.float32(1) + rest * series
    result: np.float32 = series * np.int32((np.int32(power) + 127) << 23).view(np.float32)
    return result if x > _LOWEST else np.float32(0)
