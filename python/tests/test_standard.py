"""Each standard kernel against NumPy or SciPy, on the device of FERRY_DEVICE."""

import os

import ferry
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

SHAPES = {1: (301,), 2: (37, 50), 3: (9, 14, 21)}
EXTENTS = ("depth", "height", "width")


@pytest.fixture(scope="module", autouse=True)
def device(device_name):
    """With batches so small that every array here takes several."""
    with ferry.device(device_name, batch="6K") as opened:
        yield opened


@pytest.fixture(autouse=True)
def spare_software_drivers(request, device):
    case = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    is_software = not device.info.is_gpu and not device.info.id.startswith("cpu")
    if is_software and case.get("dtype", "f4") != "f4" and "FERRY_EXAMPLES" not in os.environ:
        pytest.skip("software drivers compile slowly; set FERRY_EXAMPLES for the other types")


def run(name, src, dtype=None, shape=None, **arguments):
    kernel = getattr(ferry.kernels, name)
    if dtype is None:
        return np.asarray(kernel(src=src, **arguments))
    dst = np.empty(src.shape if shape is None else shape, dtype)
    kernel(src=src, dst=dst, **arguments)
    return dst


def noise(shape, dtype):
    """Over the whole range of an integer type."""
    random, dtype = np.random.default_rng(7), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.7
    if dtype.kind == "f":
        return np.asarray(random.normal(0, 100, shape), dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def for_axes(name, values):
    return {f"{name}_{axis}": value for axis, value in zip("xyz", values[::-1], strict=False)}


def assert_rounded(result, exact, dtype):
    """It is what rounding gives, after a little error in the precision of the work."""
    assert result.dtype == dtype
    is_single = result.dtype == "f4" or result.itemsize <= 2
    error = (1e-6 if is_single else 1e-14) * np.abs(exact).max()
    if result.dtype.kind == "f":
        assert_allclose(result, exact, rtol=np.finfo(dtype).eps, atol=error)
    else:
        assert_allclose(result.astype("f8"), exact, rtol=0, atol=0.5 + error)


def assert_same(result, expected):
    assert_array_equal(result, expected, strict=True)


def windows(src, sizes, starts):
    """Exact for any type, where SciPy goes through f64."""
    pads = [(start, size - 1 - start) for size, start in zip(sizes, starts, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(np.pad(src, pads, "symmetric"), sizes)
    return views.reshape(*src.shape, -1)


@pytest.mark.parametrize(
    ("dtype", "values", "new", "expected"),
    [
        (
            "f4",
            [-1, 0.5, 1.5, 2.5, 254.6, 300, np.inf, np.nan],
            "u1",
            [0, 0, 2, 2, 255, 255, 255, 0],
        ),
        ("f8", [-1e30, -2.5, 2.0**63], "i8", [-(2**63), -2, 2**63 - 1]),
        ("i2", [-300, -128, -1, 127, 128], "i1", [-128, -128, -1, 127, 127]),
        ("i8", [-1, 2**63 - 1], "u8", [0, 2**63 - 1]),
        ("u4", [2**32 - 1, 2**31, 2**31 - 1], "i4", [2**31 - 1] * 3),
        ("f2", [-3, 0.5, 0.6, 9, np.nan], "?", [0, 0, 1, 1, 0]),
        ("?", [0, 1], "f2", [0, 1]),
    ],
)
def test_convert_rounds_and_saturates(dtype, values, new, expected):
    assert_same(run("convert", np.array(values, dtype), new), np.array(expected, new))


@pytest.mark.parametrize(
    ("shape", "dtype", "new"), [((), "u2", "f4"), ((2, 1, 3, 2, 1, 2, 3, 5), "i4", "f8")]
)
def test_convert_gives_floats_that_hold_the_values(shape, dtype, new):
    src = np.asarray(noise(shape, dtype))
    assert_same(run("convert", src), src.astype(new))


def test_scale():
    src = noise(SHAPES[2], "u2")
    scaled = src * np.float32(0.01) - np.float32(100)
    assert_same(run("scale", src, gain=0.01, offset=-100), scaled)
    saturated = np.clip(np.rint(scaled), 0, 255).astype("u1")
    assert_same(run("scale", src, "u1", gain=0.01, offset=-100), saturated)
    assert_same(run("scale", src, "f8", gain=0.1), src * 0.1)


@pytest.mark.parametrize(
    ("dtype", "sigmas", "truncate"),
    [
        ("i2", (40,), 4),
        ("f4", (1, 0.7, 2), 4),
        ("f8", (1.3,), 2.5),
        ("f2", (0.2,), 4),
        ("u1", (2, 0), 4),
        ("u2", (0.7, 1, 1.1), 4),
    ],
)
def test_gaussian(dtype, sigmas, truncate):
    src = noise(SHAPES[len(sigmas)], dtype)
    exact = ndimage.gaussian_filter(src.astype("f8"), sigmas, truncate=truncate)
    result = run("gaussian", src, truncate=truncate, **for_axes("sigma", sigmas))
    assert_rounded(result, exact, dtype)


@pytest.mark.parametrize("dtype", ["u1"])
def test_one_sigma_serves_the_axes_that_have_none_even_past_the_edges(dtype):
    src = noise((3, 5), dtype)
    exact = ndimage.gaussian_filter(src, (2, 0), output="f8")
    assert_rounded(run("gaussian", src, sigma=2, sigma_x=0), exact, "u1")
    exact = ndimage.gaussian_filter(src, 2, output="f8")
    assert_rounded(run("gaussian", src, "f8", sigma=2), exact, "f8")


@pytest.mark.parametrize(("dtype", "sizes"), [("i4", (6,)), ("f4", (3, 4)), ("u1", (3, 1, 5))])
def test_box(dtype, sizes):
    src = noise(SHAPES[len(sizes)], dtype)
    exact = ndimage.uniform_filter(src.astype("f8"), sizes)
    assert_rounded(run("box", src, **for_axes("size", sizes)), exact, dtype)


@pytest.mark.parametrize(("dtype", "sizes"), [("f4", (4,)), ("?", (3, 2)), ("i2", (2, 3, 1))])
def test_erode_and_dilate(dtype, sizes):
    src = noise(SHAPES[len(sizes)], dtype)
    arguments = for_axes("size", sizes)
    assert_same(run("erode", src, **arguments), ndimage.grey_erosion(src, sizes))
    assert_same(run("dilate", src, **arguments), ndimage.grey_dilation(src, sizes))


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        ("?", (3,)),
        ("i1", (70,)),
        ("u1", (3, 3)),
        ("f4", (2, 5)),
        ("u2", (3, 3, 3)),
        ("f4", (5, 4, 5)),
    ],
)
def test_median(dtype, sizes):
    src = noise(SHAPES[len(sizes)], dtype)
    assert_same(run("median", src, **for_axes("size", sizes)), ndimage.median_filter(src, sizes))


@pytest.mark.parametrize("dtype", ["u8", "f4"])
def test_selections_are_exact_and_pass_nan_on(dtype):
    src = noise(SHAPES[1], dtype)
    if dtype == "f4":
        src[20], src[100:150], src[160:250:2] = np.nan, np.inf, -np.inf
    assert_same(run("erode", src, size=4), windows(src, (4,), (2,)).min(-1))
    assert_same(run("dilate", src, size=4), windows(src, (4,), (1,)).max(-1))
    for size in (5, 67):
        ordered = np.sort(windows(src, (size,), (size // 2,)))
        expected = np.where(np.isnan(ordered[:, -1]), ordered[:, -1], ordered[:, size // 2])
        assert_same(run("median", src, size=size), expected)


@pytest.mark.parametrize(
    ("dtype", "order", "shape"),
    [("f8", 1, (1000,)), ("u1", 1, (80, 23)), ("i2", 0, (81, 16)), ("f4", 1, (4, 31, 21))],
)
def test_resize(dtype, order, shape):
    src = noise(SHAPES[len(shape)], dtype)
    zoom = np.divide(shape, src.shape)
    exact = ndimage.zoom(src, zoom, "f8", order, mode="nearest", grid_mode=True)
    result = run("resize", src, order=order, **dict(zip(EXTENTS[::-1], shape[::-1], strict=False)))
    if dtype == "f8":  # SciPy's positions are rounded
        assert_allclose(result, exact, rtol=0, atol=1e-10)
    else:
        assert_rounded(result, exact, dtype)
    assert_same(run("resize", src, dtype, shape, order=order), result)
    assert_same(run("resize", src, order=order), src)


@pytest.mark.parametrize(("dtype", "order", "rank"), [("u1", 0, 2), ("f4", 1, 2), ("u2", 1, 3)])
def test_affine(dtype, order, rank):
    src = noise(SHAPES[rank], dtype)
    matrix = np.eye(rank + 1)
    matrix[:rank] += np.random.default_rng(1).uniform(-0.3, 0.3, (rank, rank + 1))
    shape = (*src.shape[:-1], 30)
    exact = ndimage.affine_transform(src, matrix, 0, shape, "f8", order, cval=9)
    assert 0.1 < np.mean(exact == 9) < 0.9
    assert_rounded(run("affine", src, matrix=matrix, width=30, order=order, fill=9), exact, dtype)
    assert_same(run("affine", src, matrix=np.eye(rank, rank + 1), order=order), src)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", "f8"])
def test_histogram_has_numpys_edges(dtype):
    cases = [
        (0, 256, 256),
        (0, 255, 256),
        (3, 99, 24),
        (0.1, 0.9, 8),
        (-7.3, 120.7, 30),
        (1, 1.5, 1),
    ]
    if dtype != "f2":
        cases += [(100.1, 100.2, 1000), (-4000, 4000, 16_000)]
    for low, high, bins in cases:
        edges = np.linspace(low, high, bins + 1)[:: 1 + bins // 300]
        if np.dtype(dtype).kind == "f":
            edges = edges.astype(dtype)
            beside = [np.nextafter(edges, edges + step) for step in (-1, 1)]
            special = [np.nan, np.inf, -np.inf]
            src = np.concatenate([edges, *beside, noise(999, dtype), special]).astype(dtype)
            src[np.abs(src) < np.finfo(dtype).tiny] = 0  # some devices flush these
        else:
            src = np.arange(-300, 4100).astype(dtype)
        expected = np.histogram(src, bins, (low, high))[0]
        histogram = ferry.kernels.histogram.with_options(batch=max(8 * bins, 4096))
        assert_same(np.asarray(histogram(src=src, low=low, high=high, bins=bins)), expected)


def test_histogram_leaves_out_infinities_where_its_range_exceeds_the_type():
    src = np.array([1, np.inf, -np.inf], "f4")
    assert run("histogram", src, low=-1e39, high=1e39, bins=4).tolist() == [0, 0, 1, 0]


def test_histogram_of_a_flat_volume_into_given_bins():
    counts = run("histogram", np.full((20, 30, 40), 5, "u2"), "u4", (4,), low=0, high=8)
    assert_same(counts, np.array([0, 0, 24_000, 0], "u4"))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("?", (9000,)), ("i1", (90, 91)), ("u8", (2, 3, 4, 5, 9)), ("f4", SHAPES[3]), ("f8", ())],
)
def test_sums_extremes_and_their_first_positions(dtype, shape):
    src = np.asarray(noise(shape, dtype)).T
    if src.dtype.kind == "f":
        assert_allclose(run("sum", src), src.sum(dtype="f8"), rtol=1e-12, strict=True)
    else:
        assert_same(run("sum", src), src.sum())
    for has_nan in {False, src.dtype.kind == "f"}:
        if has_nan:
            src.flat[src.size // 2 :: 100] = np.nan
        assert_same(run("minimum", src), src.min())
        assert_same(run("maximum", src), src.max())
        assert_same(run("argmin", src), src.argmin())
        assert_same(run("argmax", src), src.argmax())


def test_the_highest_rank_gives_the_parameters_and_any_is_emitted():
    names = [each.name for each in ferry.kernels.box.parameters if each.role != "extent"]
    assert names == ["src", "dst", "size", "size_z", "size_y", "size_x", "mode", "cval"]
    assert "src_a0_stride2" not in ferry.kernels.convert.emit("cuda", src=np.empty((1, 1), "u1"))
    assert "src_a0_stride2" in ferry.kernels.convert.emit("cuda", src=np.empty((1, 1, 1), "u1"))


def test_a_gaussian_leaves_time_and_channels_alone():
    src = noise((2, 3, 20, 30, 40), "f4")
    expected = ndimage.gaussian_filter(src.astype("f8"), (0, 0, 1.5, 1.5, 1.5))
    assert_allclose(run("gaussian", src, sigma=1.5), expected, atol=1e-6 * abs(src).max())


@pytest.mark.parametrize(
    ("leading", "dtype"),
    [
        ((3,), "f4"),
        ((2, 3), "i4"),
        ((2, 1, 2), "u1"),
        ((2, 1, 2, 2), "u2"),
        ((2, 2, 1, 1, 2), "i8"),
    ],
)
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gaussian", {"sigma": 0.6, "sigma_x": 1}),
        ("box", {"size_z": 2}),
        ("median", {"size_y": 2}),
        ("erode", {"size_x": 4}),
        ("dilate", {"size_z": 2}),
        ("resize", {"depth": 3, "width": 9}),
        ("affine", {"matrix": np.eye(3, 4) + 0.125, "height": 6, "fill": 7}),
    ],
)
def test_leading_axes_are_left_alone(name, arguments, leading, dtype):
    src = noise((*leading, 4, 5, 6), dtype)
    found = run(name, src, **arguments)
    assert found.shape[:-3] == leading
    for index in np.ndindex(leading):
        assert_array_equal(found[index], run(name, src[index], **arguments), strict=True)


def test_empty_arrays():
    assert run("sum", np.empty((0, 3), "i1")) == 0
    assert run("gaussian", np.empty((0, 3), "u1")).shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "shape", "arguments", "message"),
    [
        ("gaussian", (4, 4), {"sigma_y": -1}, "requires sigma_y >= 0"),
        ("gaussian", (4, 4), {"sigma": np.nan}, "requires sigma >= 0"),
        ("gaussian", (4, 4), {"sigma_z": 1}, "'sigma_z' when 'src' has rank 2"),
        ("box", (), {}, "'src' must have 8, 7, 6, 5, 4, 3, 2 or 1 axes"),
        ("erode", (4,), {"size": 0}, "requires size > 0"),
        ("median", (4,), {"size": 0}, "requires size > 0"),
        ("median", (4, 4), {"size_x": -1}, "requires size_x > 0"),
        ("resize", (4,), {"order": 3}, "requires order <= 1"),
        ("resize", (4,), {"width": -1}, "requires width >= 0"),
        ("affine", (4, 4), {"matrix": np.eye(2)}, "'matrix' must have shape"),
        ("affine", (4, 4), {"matrix": np.eye(5)}, "requires rows .* of matrix"),
        ("histogram", (4,), {"low": 1, "high": 1}, "requires low < high"),
        ("argmax", (0, 4), {}, "requires n > 0"),
    ],
)
def test_bad_arguments_are_named(name, shape, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(name, np.zeros(shape, "f4"), **arguments)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gaussian", {"sigma": 1}),
        ("box", {}),
        ("dilate", {}),
        ("median", {}),
        ("resize", {"depth": 150, "width": 60}),
        ("affine", {"matrix": np.array([[1, 0.1, 0, 2], [-0.1, 1, 0, 3], [0, 0, 1, 0]])}),
        ("histogram", {"low": 0, "high": 65536}),
    ],
)
def test_a_volume_streams_through_a_small_budget_in_one_phase(name, arguments):
    src = noise((128, 128, 128), "u2")
    with ferry.device(memory="1M"):
        assert "phase" not in getattr(ferry.kernels, name).explain(src=src, **arguments)
