"""Gathers and scatters on arrays several times the budget give what NumPy gives."""

import ferry
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

BUDGET = 1 << 20
N = 700_001  # of four bytes each

SOURCE = """
kernel gather(in T src[m], in i32 at[n], out T dst[n]) for (i < n) { dst[i] = src[at[i]]; }

kernel scatter(in T src[n], in i32 at[n], out T dst[m]) for (i < n) { dst[at[i]] = src[i]; }

kernel chase(in i32 src[m], in i32 links[m], in i32 at[n], out i32 dst[n], reduce(+) i64 total)
for (i < n) {
    dst[i] = src[links[at[i]]];
    total += links[at[i]];
}

kernel sample(in f32 grid[h][w] wrap, in f32 at[n][2], out f32 dst[n]) for (i < n) {
    f32 sum = 0;
    if (isnan(at[i][0]))
        return;
    for (i32 dy = 0; dy < 2; dy++)
        for (i32 dx = 0; dx < 2; dx++)
            sum += (1 + dy + 2 * dx) * grid[(i64)floor(at[i][0]) + dy][(i64)floor(at[i][1]) + dx];
    dst[i] = sum;
}

kernel deposit(inout f32 at[n][2], in f32 charge[n], inout f32 grid[h][w],
               reduce(+) i32 counts[h][w]) for (i < n) {
    i64 y = at[i][0], x = at[i][1];
    grid[y][x] += charge[i];
    grid[y + 1][x] -= 2 * charge[i];
    counts[y][x]++;
    at[i][0] += 1;
}

kernel product(in i64 starts[n + 1], in i32 columns[k], in f32 values[k], in f32 x[m][b],
               out f32 y[n][b]) for (i < n, j < b) {
    f32 sum = 0;
    for (i64 e = starts[i]; e < starts[i + 1]; e++)
        sum += values[e] * x[columns[e]][j];
    y[i][j] = sum;
}

kernel walk(in i32 links[m], in i32 at[n], out i32 dst[n]) for (i < n) {
    dst[i] = links[links[at[i]]];
}

kernel queue(in i32 at[n], inout i32 counts[m], out i32 places[n]) for (i < n) {
    places[i] = counts[at[i]]++;
}

kernel reverse(in i32 at[n], i32 m, out i32 flipped[n]) for (i < n) { flipped[i] = m - 1 - at[i]; }

pipeline gather_reversed(in i32 src[m], in i32 at[n], out i32 dst[n]) {
    i32 flipped[n];
    reverse(at, m, flipped);
    gather(src, flipped, dst);
}
"""


@pytest.fixture(scope="module")
def small(device_name):
    with ferry.device(device_name, memory=BUDGET) as opened:
        yield opened


class Dataset:
    """Unlike memory, it counts against the budget on every device."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, box):
        return self.values[box]

    def __setitem__(self, box, values):
        self.values[box] = values


@pytest.fixture
def large(small):
    """Gives an array in a form that the device cannot take whole."""
    return lambda values: ferry.distinct(Dataset(values)) if is_host(small) else values


def is_host(device):
    return device.info.id.startswith("cpu")


def kernel(name):
    return ferry.kernel(SOURCE, name)


def integers(seed, high, shape, dtype="i4"):
    return np.random.default_rng(seed).integers(high, size=shape).astype(dtype)


@pytest.mark.parametrize("count", [1, 300, 4097, 200_000])
@pytest.mark.parametrize("order", ["random", "sorted", "nearly sorted"])
def test_a_gather_of_any_size(large, count, order):
    src, at = integers(0, 1 << 30, N), integers(count, N, count)
    if order != "random":
        at.sort()
    if order == "nearly sorted":
        at[::5000] = at[::5000][::-1]
    assert_array_equal(kernel("gather")(large(src), at), src[at])


def test_sorted_indices_move_each_array_about_once(small, large):
    src, at = integers(0, 1 << 30, N), np.sort(integers(1, N, N))
    dst, before = np.empty(N, "i4"), small.stats()["bytes_up"]
    kernel("gather")(large(src), at, dst)
    assert_array_equal(dst, src[at])
    assert small.stats()["bytes_up"] - before <= 1.1 * (src.nbytes + at.nbytes)
    assert "section" not in kernel("gather").explain(large(src), at, dst)
    assert "section" in kernel("gather").explain(large(src), integers(1, N, N), dst)


def test_indices_may_come_from_a_dataset_or_an_earlier_kernel(large):
    src, at = integers(0, 1 << 30, N), integers(1, N, 50_000)
    assert_array_equal(kernel("gather")(large(src), ferry.distinct(Dataset(at))), src[at])
    assert_array_equal(kernel("gather_reversed")(large(src), at), src[::-1][at])


def test_sorted_indices_from_an_earlier_kernel_need_no_sections(small, large):
    src, at = integers(0, 1 << 30, N), np.sort(integers(1, N, N))
    before = small.stats()["batches"]
    assert_array_equal(kernel("gather_reversed")(large(src), at), src[::-1][at])
    assert small.stats()["batches"] - before < 100


@pytest.mark.parametrize("index", ["i * 7919 % n", "random_bits(1, i) % n"])
def test_computed_indices_that_leap_about_take_few_batches(small, large, index):
    leap = ferry.kernel(f"kernel leap(in T a[n], out T b[n]) for (i < n) {{ b[i] = a[{index}]; }}")
    with ferry.device("cpu"):
        expected = np.array(leap(np.arange(N, dtype="i4")))
    before = small.stats()["batches"]
    assert_array_equal(leap(large(np.arange(N, dtype="i4"))), expected)
    assert small.stats()["batches"] - before < 1000


@pytest.mark.parametrize("condition", ["i < 5000", "i % 2 == 1"])
def test_a_gather_that_the_middle_point_skips_goes_by_sections(large, condition):
    some = ferry.kernel(f"""kernel some(in T src[m], in i32 at[n], out T dst[n]) for (i < n) {{
        if ({condition}) dst[i] = src[at[i]];
    }}""")
    src, at, i = integers(0, 1 << 30, N), integers(1, N, 20_000), np.arange(20_000)
    is_taken = i < 5000 if "<" in condition else i % 2 == 1
    assert_array_equal(some(large(src), at), np.where(is_taken, src[at], 0))


def test_points_that_each_span_more_than_the_budget_go_by_sections(large):
    comb = ferry.kernel("""kernel comb(in T a[m], out T b[n], i64 stride) for (i < n) {
        T sum = 0;
        for (i32 k = 0; k < 16; k++) sum += a[i * 1000 + k * stride];
        b[i] = sum;
    }""")
    a = integers(0, 1 << 20, 3 * N)
    at = np.arange(1500)[:, None] * 1000 + np.arange(16) * 25_000
    assert_array_equal(comb(large(a), stride=25_000, n=1500), a[at].sum(1))


def test_a_batch_size_does_not_count_an_array_in_place_that_indices_leap_about_in():
    leap = ferry.kernel("kernel f(in T a[n], out T b[n]) for (i < n) { b[i] = a[i * 7919 % n]; }")
    values = np.arange(N, dtype="i4")
    with ferry.device("cpu", batch="64K") as cpu:
        assert_array_equal(leap(values), values.astype("i8") * 7919 % N)
        assert values.nbytes >> 16 <= cpu.stats()["batches"] < 200


def test_an_index_from_data_may_stand_beside_a_plain_one(small, large):
    shift = ferry.kernel("""
    kernel shift(in T a[h][w] clamp, in i8 by[h][w], out T b[h][w]) for (y < h, x < w) {
        b[y][x] = a[y + by[y][x]][x];
    }""")
    a, by = integers(0, 1000, (8000, 64)), integers(1, 4, (8000, 64), "i1")
    rows, before = np.minimum(np.arange(8000)[:, None] + by, 7999), small.stats()["batches"]
    assert_array_equal(shift(large(a), by), np.take_along_axis(a, rows, 0))
    assert small.stats()["batches"] - before < 100


def test_a_plan_follows_its_indices(large):
    src, at = integers(0, 1 << 30, N), np.sort(integers(1, N, 50_000))
    dst, graph = np.zeros(len(at), "i4"), ferry.Graph()
    for name, values in dict(src=large(src), at=at, dst=dst).items():
        graph.array(name, values)
    graph.task(kernel("gather"), {name: name for name in ("src", "at", "dst")})
    plan = graph.plan()
    for _ in range(3):
        plan()
        assert_array_equal(dst, src[at])
        np.random.default_rng(2).shuffle(at)


@pytest.mark.parametrize("wrong", [-3, N])
def test_an_index_out_of_range_is_named(large, wrong):
    at = integers(1, N, 50_000)
    at[31_234] = wrong
    with pytest.raises(ferry.Error, match=f"'gather'.*line 2: 'src'.*index {wrong} "):
        np.asarray(kernel("gather")(large(np.zeros(N, "i4")), at))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_scatter_keeps_the_other_elements(large, is_sorted):
    at = np.random.default_rng(1).permutation(4 * N)[:100_000].astype("i4")
    at = np.sort(at) if is_sorted else at
    src, dst = integers(0, 256, len(at), "u1"), integers(2, 256, 4 * N, "u1")
    expected = dst.copy()
    expected[at] = src
    kernel("scatter")(src, at, large(dst))
    assert_array_equal(dst, expected)


def test_one_large_array_may_index_another(large):
    src, links, at = integers(0, 1 << 30, N), integers(1, N, N), integers(2, N, 40_000)
    dst, total = kernel("chase")(large(src), large(links), at)
    assert_array_equal(dst, src[links[at]])
    assert int(total) == links[at].sum()


@pytest.mark.parametrize("shape", [(900, 801), (3, 250_000)])
def test_samples_meet_their_borders(large, shape):
    grid = integers(0, 1000, shape, "f4")
    at = (np.random.default_rng(1).uniform(-1.2, 2.2, (20_000, 2)) * shape).astype("f4")
    y, x = np.floor(at).astype("i8").T
    corners = [(dy, dx) for dy in (0, 1) for dx in (0, 1)]
    expected = sum(
        (1 + dy + 2 * dx) * grid[(y + dy) % shape[0], (x + dx) % shape[1]] for dy, dx in corners
    )
    at[::7, 0], expected[::7] = np.nan, 0
    assert_array_equal(kernel("sample")(large(grid), at), expected)


def test_particles_go_to_a_grid_and_move(small, large):
    shape = 1100, 1001
    at = (np.random.default_rng(1).random((30_000, 2)) * (1098, 1000)).astype("f4")
    charge, grid = integers(0, 9, len(at), "f4"), integers(2, 9, shape, "f4")
    (y, x), moved, expected = at.astype("i8").T, at + np.float32((1, 0)), grid.copy()
    np.add.at(expected, (y, x), charge)
    np.add.at(expected, (y + 1, x), -2 * charge)
    before = small.stats()["batches"]
    counts = kernel("deposit")(at, charge, large(grid))
    assert small.stats()["batches"] - before < 200
    assert_array_equal(grid, expected)
    assert_array_equal(np.ravel(counts), np.bincount(y * shape[1] + x, minlength=grid.size))
    assert_array_equal(at, moved)


@pytest.mark.parametrize("band", [50, N])
def test_a_sparse_matrix_product(large, band):
    rows, width = 100_000, N // 2
    starts = np.concatenate([[0], np.cumsum(integers(0, 8, rows, "i8"))])
    diagonal = np.repeat(np.arange(rows) * 3, np.diff(starts))
    columns = ((diagonal + integers(1, band, starts[-1])) % width).astype("i4")
    values, x = integers(2, 9, starts[-1], "f4"), integers(3, 9, (width, 2), "f4")
    expected = scipy.sparse.csr_array((values, columns, starts), (rows, width)) @ x
    y = kernel("product")(starts, columns, large(values), large(x), n=rows)
    assert_array_equal(y, expected)


def test_what_cannot_go_by_sections_is_refused_with_the_reason(small, large):
    links, at = integers(0, N, N), integers(1, N, 50_000)
    if is_host(small):  # It takes the copy that is made of index data in place.
        assert_array_equal(kernel("walk")(large(links), at), links[links[at]])
    else:
        with pytest.raises(ferry.Error, match=r"'links' cannot be taken a section.*its own values"):
            kernel("walk")(links, at)
    before = links.copy()
    with pytest.raises(ferry.Error, match=r"'counts' cannot be taken a section.*updates give"):
        kernel("queue")(at, large(links))
    assert_array_equal(links, before)
