"""The kernels and questions that the tests of deferred expressions share."""

import ferry
import numpy as np
from ferry import _deferred
from ferry._deferred import nodes

bump = ferry.kernel("kernel bump(inout i32 a[h][w]) for (y < h, x < w) { a[y][x] += 1000; }")
shift = ferry.kernel("""
kernel shift(in i32 src[h][w] clamp, out i32 dst[h][w], i32 by = 1)
for (y < h, x < w) requires (by > 0) {
    dst[y][x] = by * src[y - 1][x];
}""")


def is_deferred(array):
    return nodes.node_of(array) is not None


def plus(x, number=1):
    return x + np.int32(number)


def shifted(x, **scalars):
    return _deferred.call(shift, {"src": x, **scalars}, "dst", x.shape, "i4")


def shifted_in_numpy(a):
    return np.concatenate([a[:1], a[:-1]])


def batches(device):
    return device.stats()["batches"]
