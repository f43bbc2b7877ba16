"""Reductions that find a position, against NumPy."""

import ferry
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("device")

SEARCH = """
void offer(reduce(argmax) i64 at, T x) { at = argmax(at, x); }
kernel search(in T a[h][w], T least, reduce(+) i32 count, reduce(argmax) i64 at)
for (y < h, x < w) {
    if (a[y][x] < least)
        return;
    count++;
    offer(at, -a[y][x]);
}
"""
PEAK = """
import scale;
import argmax;
pipeline peak(in T a[n...], out i64 at) {
    T turned[n...];
    scale(a, turned, -1);
    argmax(turned, at);
}
"""


def extremes(dtype):
    """Neighbours at the ends of the type, which a shortened key would not tell apart."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([low, low + 1, 0, high - 1, high], dtype)
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, 1, 1 + info.eps, info.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_the_first_extreme_wins_in_any_batches(dtype, device):
    if dtype not in ("f4", "f8") and not device.info.is_gpu and device.info.id[:3] != "cpu":
        pytest.skip("software drivers compile slowly")
    rng, values = np.random.default_rng(0), extremes(np.dtype(dtype))
    for shape in [(1, 1), (3, 700), (700, 3), (40, 50)] * 6:
        common, *rare = rng.choice(values, 3)
        src = np.full(shape, common)
        src.flat[rng.integers(src.size, size=4)] = rare * 2
        for name in ("argmin", "argmax"):
            kernel = getattr(ferry.kernels, name).with_options(batch="2K")
            assert kernel(src[::-1]) == getattr(np, name)(src[::-1])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_data_goes_up_once(dtype, device_name):
    src = np.random.default_rng(0).random((64, 128, 130)).astype(dtype)
    with ferry.device(device_name, memory="1M") as small:
        text = ferry.kernels.argmin.explain(src)
        assert "phase" not in text and text.count("  src: ") == 1
        assert ferry.kernels.argmin(src) == src.argmin()
        assert small.stats()["bytes_up"] < 1.05 * src.nbytes


def test_many_short_rows():
    src = np.random.default_rng(0).integers(0, 30000, (200, 150, 3)).astype("i2")
    assert ferry.kernels.argmax(src) == src.argmax()


def test_a_position_may_need_more_than_32_bits(device):
    if not device.info.is_gpu and device.info.id[:3] != "cpu":
        pytest.skip("software drivers are too slow")
    far = ferry.kernel(
        """kernel far(i64 n, i64 wanted, reduce(argmin) i64 at) for (i < n) {
            at = argmin(at, i < wanted);
        }"""
    )
    space = (2**33 + 5) // 256 + 1
    at, part = np.zeros((), "i8"), [(space - 9, space)]
    far._run_part({"n": 2**33 + 5, "wanted": 2**33 - 300, "at": at}, part)
    assert at == 2**33 - 300


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("chunks", [None, (7, 300)])
def test_own_kernels_and_pipelines_also_on_dask(dtype, chunks):
    values = np.random.default_rng(1).integers(0, 900, (20, 700)).astype(dtype)
    given = pytest.importorskip("dask.array").from_array(values, chunks) if chunks else values
    search = ferry.kernel(SEARCH)
    count, at = search(given, 450)
    assert (int(count), int(at)) == ((values >= 450).sum(), (values == 450).argmax())
    assert int(search(given, 1000).at) == 2**63 - 1
    assert int(np.asarray(ferry.kernel(PEAK)(given))) == values.argmin()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_two_searches_run_in_turn_but_not_in_parts(dtype):
    both = ferry.kernel(
        """import argmin; import argmax;
        pipeline both(in T a[n], out i64 low, out i64 high) { argmin(a, low); argmax(a, high); }"""
    )
    values = np.random.default_rng(2).random(3000).astype(dtype)
    assert [int(np.asarray(at)) for at in both(values)] == [values.argmin(), values.argmax()]
    lazy = both(pytest.importorskip("dask.array").from_array(values, 1000))
    assert [at.compute() for at in lazy] == [values.argmin(), values.argmax()]
