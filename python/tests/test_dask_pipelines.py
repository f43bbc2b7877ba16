"""Pipelines with loops or several phases give on Dask arrays just what they do on NumPy's."""

import functools
import os
import pickle
from pathlib import Path

import dask.array as da
import ferry
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

EXAMPLES = Path(__file__).parents[2] / "examples"

KERNELS = """
kernel spread(in u32 a[h][w] wrap, out u32 b[h][w], u32 by) for (y < h, x < w) {
    b[y][x] = 3 * a[y - 1][x] + 5 * a[y][x + 1] + 7 * a[y + 1][x - 1] + by;
}
kernel leap(in u32 a[h][w] clamp, inout u32 b[h][w], in u32 field[h][w]) for (y < h, x < w) {
    b[y][x] = a[y + 1][x] * field[y][x] + a[y][x - 2] - 3 * b[y][x];
}
kernel bump(inout u32 a[h][w]) for (y < h, x < w) { a[y][x] = a[y][x] * 9 + y; }
kernel relax(inout u32 a[h][w], i64 colour) for (y < h - 2, j < (w - 2) / 2) {
    i64 x = 1 + 2 * j + ((y + colour) & 1);
    a[y + 1][x] = a[y][x] + 3 * a[y + 2][x] + 5 * a[y + 1][x - 1] + 7 * a[y + 1][x + 1];
}
kernel walls(inout u32 a[h][w]) for (y < h) { a[y][0] = a[y][1]; a[y][w - 1] = y; }
kernel stripes(in u32 a[h][w], out u32 b[h][w]) for (y < h, x < w) {
    if (a[y][x] & 4) b[y][x] = a[y][x] + x;
}
kernel inject(inout u32 a[h][w], in i32 at[n][2], u32 amount) for (k < n) {
    a[at[k][0]][at[k][1]] += amount + k;
}
kernel record(in u32 a[h][w], in i32 at[n][2], out u32 heard[n]) for (k < n) {
    heard[k] = a[at[k][0]][at[k][1]];
}
kernel total(in u32 a[h][w], reduce(+) u32 sum) for (y < h, x < w) { sum += a[y][x]; }
pipeline twice(in u32 a[h][w], out u32 b[h][w], u32 by) {
    u32 between[h][w];
    spread(a, between, by);
    spread(between, b, 1);
}
pipeline exchange(inout u32 a[h][w], inout u32 b[h][w]) { swap(a, b); }
"""
STATEMENTS = [
    "spread(A, B, t);",
    "spread(A, B, pulse[t]); swap(A, B);",
    "leap(A, B, field); swap(A, B);",
    "inject(A, at, pulse[t]);",
    "record(A, at, trace[t]);",
    "total(A, sums[t]);",
    "bump(A);",
    "relax(A, t);",
    "walls(A);",
    "stripes(A, B);",
    "spread(A, A, 2);",
    "twice(A, A, t);",
    "total(A, sum); spread(A, B, sum / 3 + t);",
    "spread(A[1:h - 1], B[2:], 4);",
    "exchange(A[:2], B[1:3]);",
    "if (t % 3 == 1) swap(A, B);",
    "for (s < t) { if (s == 2) break; leap(A, B, field); }",
]


@functools.cache
def looping(body):
    return ferry.kernel(
        KERNELS
        + f"""
        pipeline run(inout u32 a[h][w], inout u32 b[h][w], in u32 field[h][w], in i32 at[n][2],
                     in u32 pulse[steps], inout u32 trace[steps][n], inout u32 sums[steps]) {{
            u32 c[h][w], sum;
            stripes(a, c);
            for (t < steps) {{ {body} }}
        }}""",
        "run",
    )


def arguments(shape, steps, points=5):
    rng = np.random.default_rng([*shape, steps])
    shapes = {"a": shape, "b": shape, "field": shape, "pulse": steps, "sums": steps}
    found = {name: rng.integers(0, 1 << 32, own, "u4") for name, own in shapes.items()}
    found["trace"] = rng.integers(0, 9, (steps, points), "u4")
    return {**found, "at": rng.integers(0, shape, (points, 2), "i4")}


def compare(kernel, given, chunks, written, **options):
    """Gives the Dask arrays that were written, having checked them."""
    lazy = {name: da.from_array(given[name].copy(), own) for name, own in chunks.items()}
    kernel.with_options(**options)(**{**given, **lazy})
    kernel(**given)
    results = da.compute(*(lazy[name] for name in written), scheduler="sync")
    for name, result in zip(written, results, strict=True):
        assert_array_equal(result, given[name], name, strict=True)
    return [lazy[name] for name in written]


def count_tasks(array, kind=""):
    keys = array.dask.cull(set(da.core.flatten(array.__dask_keys__())))
    return sum(isinstance(key, tuple) and key[0].startswith(kind) for key in keys)


@st.composite
def bodies(draw):
    body = ""
    for statement in draw(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=4)):
        first, second, _ = draw(st.permutations("abc"))
        body += statement.replace("A", first).replace("B", second)
    return body


cuts = st.lists(st.integers(2, 14), min_size=2, max_size=3).map(tuple)


@settings(
    max_examples=300 if os.environ.get("FERRY_TEST_LONG") else 6,
    derandomize=True,
    database=None,
    deadline=None,
)
@given(bodies(), st.tuples(cuts, cuts), st.integers(0, 5), st.booleans(), st.booleans())
def test_random_loops_are_the_same_on_dask(body, chunks, steps, is_all_lazy, is_batched):
    given = arguments(tuple(map(sum, chunks)), steps)
    chunked = {"a": chunks, "b": chunks, "trace": 2, "sums": 3}
    if is_all_lazy:
        chunked |= {"field": 9, "pulse": 2}
    options = {"batch": "4K"} if is_batched else {}
    compare(looping(body), given, chunked, ["a", "b", "trace", "sums"], **options)


@pytest.mark.parametrize(
    "body",
    [
        "leap(a, b, field); swap(a, b); inject(a, at, pulse[t]); record(a, at, trace[t]);",
        "spread(a, c, t); swap(a, c); walls(a); total(a, sums[t]);",
        "relax(a, t);",
    ],
)
def test_halos_are_exchanged_once_for_several_steps(body):
    chunks = {"a": 40, "b": 40, "field": 40, "trace": -1, "sums": -1}
    given = arguments((80, 120), 16)
    a, *_ = compare(looping(body), given, chunks, ["a", "b", "trace", "sums"])
    assert a.chunks == ((40,) * 2, (40,) * 3)
    assert 0 < count_tasks(a, "run-") <= 4 * a.npartitions


def test_the_graph_grows_with_chunks_and_exchanges():
    kernel = looping("spread(a, b, t); swap(a, b); inject(a, at, 1);")

    def size(side, steps):
        given = arguments((side, side), steps)
        lazy = {name: da.from_array(given[name], 32) for name in ("a", "b", "trace", "sums")}
        kernel(**{**given, **lazy})
        return count_tasks(lazy["a"])

    assert size(256, 40) <= 1.2 * 8 * size(128, 20)


def test_a_periodic_corner_needs_only_the_chunks_around_it():
    fetched = set()

    def note(block, block_id=None):
        fetched.add(block_id)
        return block

    given = arguments((160, 160), 4)
    lazy = {name: da.from_array(given[name].copy(), 32) for name in ("a", "b", "trace", "sums")}
    lazy["a"] = lazy["a"].map_blocks(note, meta=given["a"][:0, :0])
    kernel = looping("spread(a, c, t); swap(a, c);")
    kernel(**{**given, **lazy})
    kernel(**given)
    assert_array_equal(lazy["a"][:32, :32].compute(), given["a"][:32, :32])
    assert fetched == {(y, x) for y in (4, 0, 1) for x in (4, 0, 1)}


def test_the_wave_solver_has_the_same_bits():
    rng, shape = np.random.default_rng(0), (12, 48, 40)
    given = {name: rng.random(shape, "f4") / 9 for name in ("u", "old", "v")}
    given |= {"source": np.array([5, 23, 20], "i4"), "pulse": rng.random(5, "f4")}
    given |= {"at": np.array([[2, 4 * k, 3 * k] for k in range(12)], "i4")}
    given |= {"trace": np.zeros((5, 12), "f4")}
    chunks = {"u": (12, 24, 20), "old": (12, 24, 20), "v": (12, 24, 20), "trace": -1}
    compare(ferry.kernel(EXAMPLES / "wave.fy"), given, chunks, ["u", "old", "trace"])


def test_a_long_chain_runs_and_pickles():
    shift = ferry.kernel(f"""
    kernel st(in i32 a[n] wrap, out i32 b[n]) for (i < n) {{ b[i] = a[i + 1]; }}
    pipeline p(in i32 a[n], out i32 b[n]) {{
        i32 t[n], u[n];
        st(a, t); {"st(t, u); st(u, t);" * 19} st(t, b);
    }}""")
    values = np.arange(256, dtype="i4")
    result = pickle.loads(pickle.dumps(shift(da.from_array(values, 64))))
    assert count_tasks(result, "p-") == 2 * 4
    assert_array_equal(result.compute(), np.roll(values, -40))


def test_standard_pipelines_of_several_phases():
    values = np.random.default_rng(0).integers(-99, 99, (6, 700), "i8")
    lazy, k = da.from_array(values, (3, 300)), ferry.kernels
    assert_array_equal(k.cumsum(lazy).compute(), values.cumsum(1))
    assert_array_equal(k.argmin_along(lazy, axis=1).compute(), values.argmin(1, keepdims=True))
    kept, count = da.compute(*k.compress(lazy, lazy > 0, capacity=values.size))
    assert_array_equal(kept[:count], values[values > 0])


def test_parts_take_a_small_output_of_a_scatter_in_turn(monkeypatch):
    monkeypatch.setattr("ferry._dask_launch._LARGEST_GATHERED", 8000)
    values = np.random.default_rng(0).integers(-99, 99, (6, 700), "i8")
    lazy, kept = da.from_array(values, (2, 350)), da.full(900, -7, dtype="i8", chunks=400)
    count = ferry.kernels.compress(lazy, lazy > 70, kept).compute()
    assert_array_equal(kept.compute(), np.append(values[values > 70], [-7] * (900 - count)))
    with pytest.raises(ferry.UnsupportedError, match=r"'move_elements' at .* elements of 'dst'"):
        ferry.kernels.compress(lazy, lazy > 70, capacity=values.size)


def test_an_element_decides_only_where_the_arrays_can_be_joined():
    solve = ferry.kernel(EXAMPLES / "conjugate_gradients.fy")
    b = np.random.default_rng(0).random((6, 6, 6), "f4")
    assert_array_equal(solve(da.from_array(b, 3)).x.compute(), solve(b).x)
    with pytest.raises(
        ferry.UnsupportedError, match=r"gradients.fy:44: this condition depends on .* of 'rr'"
    ):
        solve(da.ones((512, 512, 512), dtype="f4", chunks=128))


def test_a_shape_that_an_element_decides_is_not_guessed():
    sized = ferry.kernel("""
    kernel peak(in i64 a[n], reduce(max) i64 top) for (i < n) { top = max(top, a[i]); }
    kernel count(out i64 a[n]) for (i < n) { a[i] = i; }
    pipeline p(in i64 a[n], out i64 last) {
        i64 top; peak(a, top); i64 t[top]; count(t); peak(t, last);
    }""")
    assert sized(da.arange(9, chunks=3)).compute() == 7
    with pytest.raises(ferry.UnsupportedError, match=":5: this shape depends on an element"):
        sized(da.arange(1 << 25, chunks=1 << 23))


def test_mistakes_are_found_at_the_call():
    given = arguments((8, 8), 3)
    given |= {name: da.from_array(given[name], 4) for name in ("a", "b", "trace", "sums")}
    with pytest.raises(ferry.RangeError, match="index 3 is outside axis 0 of 'pulse'"):
        looping("spread(a, b, pulse[t + 1]);")(**given)
    with pytest.raises(ferry.ArgumentError, match="outputs 'a' and 'b' overlap"):
        looping("exchange(a[:2], a[1:3]);")(**given)


def test_the_other_byte_order_survives_indexing_and_pickling():
    given = arguments((12, 10), 3)
    run = looping("spread(a, b, a[t][1]); swap(a, b);")
    lazy = {name: da.from_array(given[name].astype(">u4"), 5) for name in ("a", "b")}
    lazy.update({name: da.from_array(given[name].copy()) for name in ("trace", "sums")})
    run(**{**given, **lazy})
    run(**given)
    for made in (lazy["a"], pickle.loads(pickle.dumps(lazy["a"], protocol=4))):
        assert_array_equal(made.compute(scheduler="sync"), given["a"])
