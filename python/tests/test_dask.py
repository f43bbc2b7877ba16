"""Kernels on Dask arrays give what they do on whole ones."""

import functools
import os

import dask.array as da
import ferry
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SOURCE = """
kernel stencil(in i32 a[h][w] BORDER, out i32 b[h][w], i32 r) for (y < h, x < w) {
    b[y][x] = a[y - r][x] + 3 * a[y][x + r] + 5 * a[y + 1][x - 1] + y * 100 + x;
}
kernel turn(in i32 a[h][w], out i32 b[w / 2][h]) for (y < w / 2, x < h) {
    b[w / 2 - 1 - y][x] = a[x][2 * y];
}
kernel survey(in i32 a[h][w], reduce(+) u8 bins[16], reduce(max) i32 tops[h], reduce(min) f32 low,
              reduce(+) f32 total) for (y < h, x < w) {
    bins[a[y][x] & 15] += 77;
    tops[y] = max(tops[y], a[y][x]);
    low = min(low, a[y][x]);
    total += a[y][x];
}
pipeline chain(in i32 a[h][w], out i32 b[w / 2][h]) {
    i32 once[h][w];
    i32 twice[h][w];
    stencil(a, once, 2);
    stencil(once, twice, 1);
    turn(twice, b);
}
kernel matmul(in i32 a[n][p], in i32 b[p][m], reduce(+) i32 c[n][m]) for (i < n, j < m, k < p) {
    c[i][j] += a[i][k] * b[k][j];
}
kernel bump(inout i32 a[h][w], out i32 odd[h][w]) for (y < h, x < w) {
    if (a[y][x] & 1) odd[y][x] = 1;
    a[y][x] += y;
}
kernel gather(in i32 a[n], in i32 at[m], out i32 b[m]) for (i < m) { b[i] = a[at[i]]; }
kernel scatter(in i32 at[n], out i32 b[n]) for (i < n) { b[at[i]] = i; }
kernel running(in i32 a[h][w], out i32 b[h][w]) for (y < h) {
    i32 sum = 0;
    for (i64 x = 0; x < w; x++) b[y][x] = sum += a[y][x];
}
kernel peak(in i32 a[n], reduce(max) i32 top) for (i < n) { top = max(top, a[i]); }
kernel under(in i32 a[n], i32 top, out i32 b[n]) for (i < n) { b[i] = top - a[i]; }
pipeline renamed(in i32 a[n], out i32 top) { peak(a, top); }
kernel halves(in f16 a[n], reduce(+) f16 total) for (i < n) { total += a[i]; }
"""
PADS = {"clamp": "edge", "wrap": "wrap", "zero": "constant", "mirror": "symmetric"}


@functools.cache
def named(name, border="wrap"):
    return ferry.kernel(SOURCE.replace("BORDER", border), name)


def numbers(*shape):
    return np.random.default_rng(shape).integers(-999, 999, shape, np.int32)


def stencil(a, r, border="wrap"):
    padded, (y, x) = np.pad(a, 9, PADS[border]), np.indices(a.shape)
    taps = [padded[9 + y + dy, 9 + x + dx] for dy, dx in [(-r, 0), (0, r), (1, -1)]]
    return taps[0] + 3 * taps[1] + 5 * taps[2] + y * 100 + x


def chain(a):
    return stencil(stencil(a, 2), 1)[:, : a.shape[1] // 2 * 2 : 2].T[::-1]


def here(array):
    return array.compute(scheduler="sync")


@st.composite
def chunked(draw):
    sizes = st.lists(st.integers(0, 7), min_size=1, max_size=4).filter(lambda own: sum(own) > 1)
    chunks = tuple(draw(sizes)), tuple(draw(sizes))
    values = numbers(*map(sum, chunks))
    return values, da.from_array(values, chunks)


seeded = settings(max_examples=30, derandomize=True, database=None, deadline=None)


@seeded
@given(chunked(), st.sampled_from(sorted(PADS)), st.integers(0, 9))
def test_borders_and_indices_are_those_of_the_whole_array(arrays, border, r):
    values, lazy = arrays
    result = named("stencil", border)(a=lazy, r=r)
    np.testing.assert_array_equal(here(result), stencil(values, r, border))


@seeded
@given(chunked())
def test_halos_of_a_pipeline_compose(arrays):
    np.testing.assert_array_equal(here(named("chain")(arrays[1])), chain(arrays[0]))


@seeded
@given(chunked())
def test_reductions_are_combined(arrays):
    values, lazy = arrays
    bins, tops, low, total = da.compute(*named("survey")(lazy), scheduler="sync")
    counts = np.bincount(values.ravel() & 15, minlength=16)
    np.testing.assert_array_equal(bins, (counts * 77).astype("u1"), strict=True)
    np.testing.assert_array_equal(tops, values.max(axis=1), strict=True)
    assert (low, total, total.dtype) == (values.min(), values.sum(), np.float32)


def test_a_task_needs_only_its_neighbours():
    fetched = []

    def note(block, block_id=None):
        fetched.append(block_id)
        return block

    values = numbers(60, 60)
    lazy = da.from_array(values, 10).map_blocks(note, meta=values[:0, :0])
    result = named("stencil")(a=lazy, r=1)
    assert (result.chunks, fetched) == (lazy.chunks, [])
    np.testing.assert_array_equal(here(result[20:30, 30:40]), stencil(values, 1)[20:30, 30:40])
    assert set(fetched) == {(y, x) for y in (1, 2, 3) for x in (2, 3, 4)}


def test_a_product_is_cut_along_every_axis():
    a, b = numbers(12, 40), numbers(40, 9)
    c = named("matmul")(da.from_array(a, (5, 4)), da.from_array(b, (4, 3)))
    assert c.numblocks == (3, 3)
    np.testing.assert_array_equal(here(c), a @ b)
    big = numbers(40, 2000)
    np.testing.assert_array_equal(here(named("matmul")(da.from_array(a, 5), big)), a @ big)


def test_dask_arrays_that_are_passed_are_assigned_to():
    values = numbers(9, 8)
    a, odd = da.from_array(values, 4), da.full((9, 8), 7, dtype="i4", chunks=3)
    assert named("bump")(a, odd) is None
    np.testing.assert_array_equal(here(a), values + np.arange(9)[:, None])
    np.testing.assert_array_equal(here(odd), np.where(values & 1, 1, 7))


def test_what_each_invocation_needs_whole_is_gathered():
    values = numbers(9, 8)
    result = named("running")(da.from_array(values, 3))
    assert result.numblocks == (3, 1)
    np.testing.assert_array_equal(here(result), values.cumsum(axis=1))
    at = da.from_array(np.arange(72, dtype="i4")[::-1], 10)
    np.testing.assert_array_equal(here(named("gather")(values.ravel(), at)), values.ravel()[::-1])


def test_empty_arrays_and_reductions_under_another_role():
    assert here(named("peak")(da.zeros(0, dtype="i4"))) == np.iinfo("i4").min
    assert here(named("stencil")(a=da.zeros((0, 6), dtype="i4", chunks=2), r=1)).shape == (0, 6)
    negative = -(numbers(50) ** 2) - 1
    assert here(named("renamed")(da.from_array(negative, 3))) == negative.max()


def test_a_small_matrix_steers_a_resampling():
    image = numbers(40, 50).astype("f4")
    matrix = np.array([[0.9, 0.1, 2], [-0.1, 0.9, 3]])
    result = ferry.kernels.affine(src=da.from_array(image, 10), matrix=matrix)
    assert result.npartitions >= 16
    np.testing.assert_array_equal(here(result), ferry.kernels.affine(src=image, matrix=matrix))


@pytest.mark.parametrize("name", ["argmin", "argmax"])
@seeded
@given(chunked(), st.sampled_from([0, 0.1]), st.sampled_from(["f4", "f8"]))
def test_the_first_extreme_is_found_among_chunks(name, arrays, nans, dtype):
    values = (arrays[0] % 5).astype(dtype)
    values[np.random.default_rng(0).random(values.shape) < nans] = np.nan
    found = getattr(ferry.kernels, name)(da.from_array(values, arrays[1].chunks))
    np.testing.assert_array_equal(here(found), getattr(np, name)(values), strict=True)


def test_a_position_is_checked_and_assigned_like_any_output():
    at = da.empty((), dtype="i8")
    ferry.kernels.argmax(da.from_array(np.array([[1, 2], [2, 0]], "f4"), (2, 1)), at)
    assert here(at) == 1
    with pytest.raises(ferry.ArgumentError, match="n > 0"):
        ferry.kernels.argmax(da.zeros((0, 3)))
    with pytest.raises(ferry.ArgumentError, match="'dst'"):
        ferry.kernels.argmax(da.zeros(3), da.empty((), dtype="f4"))


def test_arrays_of_no_axes_and_an_output_alone():
    single = da.from_array(np.array(3, "f4"))
    assert here(ferry.kernels.scale(src=single, gain=2)) == 6
    assert here(ferry.kernels.argmin(single)) == 0
    values, result = numbers(6, 8), da.empty((6, 8), dtype="i4", chunks=3)
    named("stencil")(values, result, 1)
    assert result.numblocks == (2, 3)
    np.testing.assert_array_equal(here(result), stencil(values, 1))


def test_small_arguments_are_taken_at_the_call():
    values, r = numbers(6, 8), np.array(1)
    table, at = [5, 6, 7], da.from_array(np.array([2, 0], "i4"), 1)
    shifted, gathered = (
        named("stencil")(a=da.from_array(values, 3), r=r),
        named("gather")(table, at),
    )
    r[...], table[0] = 2, 9
    np.testing.assert_array_equal(here(shifted), stencil(values, 1))
    assert here(gathered).tolist() == [7, 5]


@pytest.mark.parametrize("size", [3, 1 << 17])
def test_a_masked_input_is_refused(size):
    with pytest.raises(ferry.ArgumentError, match=r"'a'.*mask"):
        named("gather")(np.ma.masked_all(size, "i4"), da.zeros(4, dtype="i4", chunks=2))


LINE = np.arange(30, dtype="i4")
VAST = da.zeros(1 << 28, dtype="i4", chunks=1 << 24)


def test_a_small_array_that_cannot_be_split_is_joined():
    line, backwards = da.from_array(LINE, 7), da.from_array(LINE[::-1], 7)
    np.testing.assert_array_equal(here(named("gather")(line, backwards)), LINE[::-1])
    np.testing.assert_array_equal(here(named("scatter")(backwards)), LINE[::-1])


@pytest.mark.parametrize(
    ("name", "arguments", "reason"),
    [
        ("gather", {"a": VAST, "at": LINE}, "any element of 'a'"),
        ("scatter", {"at": VAST}, "same elements of 'b'"),
        ("halves", {"a": LINE.astype("f2")}, "'total' to f16"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_reason(name, arguments, reason):
    with pytest.raises(ferry.UnsupportedError, match=reason):
        named(name)(
            **{key: own if own is VAST else da.from_array(own, 7) for key, own in arguments.items()}
        )


def test_wrong_arguments_are_named():
    lazy = da.from_array(LINE, 7)
    for arguments, message in [
        ({"a": lazy.astype("f4"), "top": 1}, "'a'"),
        ({"a": lazy, "top": lazy.max()}, "'top' is a number"),
        ({"a": lazy, "top": 1, "b": LINE.copy()}, "'b' is written"),
    ]:
        with pytest.raises(ferry.ArgumentError, match=message):
            named("under")(**arguments)
    with pytest.raises(TypeError, match="'a' as int32"):
        here(named("under")(a=lazy.map_blocks(np.sqrt, dtype="i4"), top=1))


def test_tasks_in_this_process_use_the_current_device(device):
    values = numbers(20, 20)
    result = named("stencil")(a=da.from_array(values, 10), r=1)
    np.testing.assert_array_equal(result.compute(scheduler="threads"), stencil(values, 1))
    assert device.stats()["batches"] == 4


def test_two_workers_share_a_job_with_one_device_each(device_name):
    def busy_devices():
        contexts = list(ferry._devices._borrowers)
        return os.getpid(), sum(own.stats()["batches"] > 0 for own in contexts)

    values = numbers(96, 128)
    with ferry.device(device_name, batch="2K"):
        result = named("chain")(da.from_array(values, 16))
        found = named("survey")(result)
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        result, tops, total = da.compute(result, found.tops, found.total)
        workers = list(client.run(busy_devices).values())
    np.testing.assert_array_equal(result, chain(values))
    np.testing.assert_array_equal(tops, result.max(axis=1))
    assert total == pytest.approx(result.sum(), rel=1e-6)
    assert len({os.getpid(), *(pid for pid, _ in workers)}) == 3
    assert [devices for _, devices in workers] == [1, 1]


def test_a_border_for_each_axis_and_a_lower_bound() -> None:
    shift = ferry.kernel("""kernel shift(in i32 a[h fill(v)][w wrap], out i32 b[h][w], i32 v)
        for (y < h, 2 <= x < w) { b[y][x] = a[y + 1][x + 3]; }""")
    values = np.arange(20 * 30, dtype="i4").reshape(20, 30)
    expected = np.roll(values, (-1, -3), (0, 1))
    expected[-1], expected[:, :2] = -5, 0
    np.testing.assert_array_equal(here(shift(da.from_array(values, 7), v=-5)), expected)
