"""Whole scripts that use ferry.ndimage, and each kind of array through each family of functions."""

import inspect
import os
import subprocess
import sys

import dask.array as da
import ferry
import ferry.ndimage as ndi
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

pytestmark = pytest.mark.skipif(
    os.environ.get("FERRY_DEVICE", "cpu").partition(":")[0] not in ("cpu", "cuda")
    and "FERRY_EXAMPLES" not in os.environ,
    reason="software drivers compile slowly; set FERRY_EXAMPLES for this",
)


def cells(shape, seed=0):
    """Bright blobs on a slope, with noise."""
    random = np.random.default_rng(seed)
    spots = ndimage.gaussian_filter((random.random(shape) < 0.002).astype("f8"), 2.5)
    slope = np.linspace(100, 160, shape[-1])
    return (slope + 900 * spots / spots.max() + random.normal(0, 5, shape)).astype("f4")


IMAGE = cells((96, 120))


def test_a_difference_of_gaussians_goes_from_file_to_file_and_is_labelled(device, tmp_path):
    values = cells((2, 2, 12, 40, 48)).astype("u2")
    ferry.save(tmp_path / "scan.ome.zarr", values, axes="tczyx", chunks=(1, 1, 6, 20, 24))
    batches = device.stats()["batches"]

    scan = ferry.open(tmp_path / "scan.ome.zarr")[:, 0].astype("f4")
    dog = ndi.gaussian_filter(scan, (0, 1, 2, 2)) - ndi.gaussian_filter(scan, (0, 2, 4, 4))
    assert device.stats()["batches"] == batches
    ferry.save(tmp_path / "dog.zarr", dog * 2)
    labels, count = ndi.label(dog[0] > 40)

    narrow, wide = (
        ndimage.gaussian_filter(values[:, 0], (0, k, 2 * k, 2 * k), output="f8") for k in (1, 2)
    )
    saved = ferry.open(tmp_path / "dog.zarr")
    assert saved.axes == tuple("tzyx")
    assert_allclose(saved, 2 * (narrow - wide), atol=1e-3)
    wanted, wanted_count = ndimage.label(np.asarray(saved[0]) > 80)
    assert count == wanted_count > 1
    assert_array_equal(labels, wanted)


def analyse(ndi, image):
    """A script for SciPy that finds cells and measures them."""
    steady = ndi.shift(image, (0.4, -1.3), mode="mirror")
    smooth = ndi.gaussian_filter(ndi.median_filter(steady, 3), 1)
    flat = smooth - ndi.grey_opening(smooth, size=(15, 15))
    mask = ndi.binary_fill_holes(ndi.binary_opening(flat > 3 * flat.mean()))
    labels, count = ndi.label(mask)
    index = np.arange(1, count + 1)
    return {
        "labels": labels,
        "boxes": [(y.start, y.stop, x.start, x.stop) for y, x in ndi.find_objects(labels)],
        "areas": ndi.sum_labels(mask, labels, index),
        "brightness": ndi.mean(flat, labels, index),
        "centres": ndi.center_of_mass(flat, labels, index),
        "radii": ndi.maximum(ndi.distance_transform_edt(mask), labels, index),
        "edges": np.hypot(ndi.sobel(smooth, 0), ndi.sobel(smooth, 1)),
        "preview": ndi.zoom(flat, 0.3, order=1),
    }


def test_a_script_for_scipy_needs_only_its_import_changed(device):
    found, wanted = analyse(ndi, IMAGE), analyse(ndimage, IMAGE)
    assert len(wanted["boxes"]) > 5
    for name, values in wanted.items():
        assert type(found[name]) is type(values), name
        assert np.asarray(found[name]).dtype == np.asarray(values).dtype, name
        assert_allclose(found[name], values, rtol=1e-5, atol=1e-3, err_msg=name)


FAMILIES = {
    "filters": lambda ndi, x: ndi.gaussian_filter(x, 1),
    "ranks": lambda ndi, x: ndi.median_filter(x, 3),
    "grey morphology": lambda ndi, x: ndi.grey_opening(x, size=(15, 15)),
    "binary morphology": lambda ndi, x: ndi.binary_erosion(x > 150, iterations=2),
    "holes": lambda ndi, x: ndi.binary_fill_holes(x > 150),
    "interpolation": lambda ndi, x: ndi.zoom(x, 0.3, order=1),
    "Fourier filters": lambda ndi, x: ndi.fourier_gaussian(x, 1),
    "labels": lambda ndi, x: ndi.label(x > 300)[0],
    "distances": lambda ndi, x: ndi.distance_transform_edt(x > 150),
}


def labelled(values):
    return xr.DataArray(values, {"y": np.arange(96.0)}, ("y", "x"), "cells", {"unit": "photons"})


@pytest.mark.parametrize("family", FAMILIES)
def test_each_kind_of_array_gives_its_own_kind(device, family):
    work, lazy = FAMILIES[family], da.from_array(IMAGE, (48, 64))
    wanted = work(ndimage, IMAGE)
    for given in (ferry.array(IMAGE), lazy, labelled(IMAGE), labelled(lazy)):
        found = work(ndi, given)
        assert (type(found), found.dtype) == (type(given), wanted.dtype)
        assert_allclose(np.asarray(found), wanted, rtol=1e-5, atol=1e-4)
        if isinstance(given, xr.DataArray):
            assert (type(found.data), found.dims) == (type(given.data), given.dims)
            assert ("y" in found.coords) == (found.shape == given.shape)


def test_measurements_take_each_kind_of_array(device):
    labels, count = ndimage.label(IMAGE > 300)
    index = np.arange(1, count + 1)
    wanted = ndimage.mean(IMAGE, labels, index)
    for kind in (ferry.array, labelled, lambda x: da.from_array(x, (48, 64))):
        assert_allclose(np.asarray(ndi.mean(kind(IMAGE), kind(labels), index)), wanted, rtol=1e-6)


def test_a_result_of_another_shape_stays_in_chunks():
    huge = da.ones((4000, 4000), dtype="f4", chunks=1000)
    assert ndi.zoom(huge, 1.5, order=1).chunksize == (1000, 1000)
    assert ndi.zoom(huge, 0.3, order=1).chunksize == (300, 300)


def test_the_output_may_be_the_input(device):
    wanted = ndimage.gaussian_filter(IMAGE, 1)
    for given in (
        IMAGE.copy(),
        ferry.array(IMAGE),
        labelled(IMAGE.copy()),
        da.from_array(IMAGE, 48),
    ):
        assert ndi.gaussian_filter(given, 1, output=given) is given
        assert_allclose(np.asarray(given), wanted, rtol=1e-5)


def test_every_function_has_the_parameters_of_scipys():
    def parameters(function):
        return [
            (own.name, own.kind, own.default)
            for own in inspect.signature(function).parameters.values()
        ]

    assert set(ndi.__all__) == set(ndimage.__all__)
    for name in ndi.__all__:
        if (function := getattr(ndi, name)).__module__.endswith("_left_out"):
            with pytest.raises(ferry.UnsupportedError, match=f"leaves out {name}, since"):
                function(IMAGE)
        else:
            assert parameters(function) == parameters(getattr(ndimage, name)), name


def test_scipy_is_not_imported():
    script = "import sys, ferry.ndimage as n; n.zoom([1.0], 1); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
