"""Datasets are taken for one, or for two, only where that is proved."""

import ferry
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from routes import Opaque

zarr = pytest.importorskip("zarr")

SOURCE = """
kernel less(in i32 a[h][w], in i32 b[h][w], out i32 c[h][w]) for (y < h, x < w) {
    c[y][x] = a[y][x] - b[y][x];
}
kernel flip(in i32 a[h][w], out i32 b[h][w]) for (y < h, x < w) { b[y][x] = a[h - 1 - y][x]; }
kernel top(in i32 a[h][w], out i32 b[8][w]) for (y < 8, x < w) { b[y][x] = a[y][x]; }
"""
less, flip, top = (
    ferry.kernel(SOURCE, name).with_options(batch="4K") for name in ("less", "flip", "top")
)
RAMP = np.arange(64 * 96, dtype="i4").reshape(64, 96)


def create(store, values, **options):
    data = np.broadcast_to(values, RAMP.shape).astype("i4")
    return zarr.create_array(store, data=data, chunks=(16, 96), **options)


def zipped(path, value):
    create(zarr.storage.ZipStore(path, mode="w"), value).store.close()
    return path


class Anonymous(zarr.storage.MemoryStore):
    def __str__(self):
        return "a store"


class Doubled(zarr.Array):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)


def test_zarr_arrays_in_two_zip_files_are_two(tmp_path, monkeypatch):
    pytest.importorskip("fsspec")
    monkeypatch.chdir(tmp_path)
    # Some releases of fsspec fail where zarr looks in a zip file for the other format's metadata.
    urls = (f"zip::{zipped(f'{n}.zip', n)}" for n in (7, 2))
    a, b = (zarr.open_array(url, mode="r", zarr_format=3) for url in urls)
    assert_array_equal(less(a, b), np.full(RAMP.shape, 5))


def test_stores_that_print_alike_are_two():
    a, b, c = (create(Anonymous(), n) for n in (7, 2, 0))
    less(a, b, c)
    assert [np.unique(each[...]).tolist() for each in (a, b, c)] == [[7], [2], [5]]


def test_a_subclass_is_not_the_array_that_it_reads(tmp_path):
    plain = create(tmp_path, 3)
    assert_array_equal(less(Doubled(plain._async_array), plain), plain[...])


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_variable_of_xarray_is_flipped_in_place(tmp_path, is_loaded):
    xr = pytest.importorskip("xarray")
    create(zarr.open_group(tmp_path).store, RAMP, name="t", dimension_names="yx")
    ds = xr.open_zarr(tmp_path, chunks=None, consolidated=False)
    if is_loaded:
        ds.load()
    flip(ds["t"], ds["t"])
    assert_array_equal(ds["t"], RAMP[::-1])


def test_a_lasting_array_of_xarray_may_be_loaded_meanwhile(tmp_path):
    xr = pytest.importorskip("xarray")
    create(zarr.open_group(tmp_path).store, RAMP, name="t", dimension_names="yx")
    ds = xr.open_zarr(tmp_path, chunks=None, consolidated=False)
    early = ferry.asarray(ds["t"])
    flip(early, ds.load()["t"])
    assert_array_equal(ds["t"], RAMP[::-1])


def test_a_zarr_array_by_url_and_by_path_is_one(tmp_path):
    pytest.importorskip("fsspec")
    by_path, by_url = create(tmp_path, RAMP), zarr.open_array(f"file://{tmp_path}")
    flip(by_url, by_path)
    assert_array_equal(by_path[...], RAMP[::-1])
    assert "snapshot" not in less.explain(by_url, by_url, by_path)


def test_a_mapping_sees_what_an_earlier_task_wrote_through_hdf5(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("t", data=RAMP)
        file.flush()
        mapped = np.memmap(file.filename, "i4", "r", dataset.id.get_offset(), RAMP.shape)
        graph, out = ferry.Graph(), np.zeros_like(RAMP)
        for name, array in {"in": -RAMP, "dataset": dataset, "mapped": mapped, "out": out}.items():
            graph.array(name, array)
        graph.task(flip, {"a": "in", "b": "dataset"})
        graph.task(flip, {"a": "mapped", "b": "out"})
        graph.plan(batch="4K")()
        assert_array_equal(out, -RAMP)


def ordinary_arrays(folder, stack):
    h5py, xr = pytest.importorskip("h5py"), pytest.importorskip("xarray")
    netcdf, ts = pytest.importorskip("netCDF4"), pytest.importorskip("tensorstore")
    pytest.importorskip("scipy")
    group = zarr.open_group(folder / "group").store
    archive = stack(zarr.storage.ZipStore(folder / "two.zip", mode="w"))
    hdf5 = stack(h5py.File(folder / "a.h5", "w"))
    xr.Dataset({name: (("y", "x"), RAMP) for name in "uv"}).to_netcdf(folder / "a.nc")
    xr.Dataset({"t": (("y", "x"), RAMP)}).to_netcdf(folder / "classic.nc", engine="scipy")
    file = stack(netcdf.Dataset(folder / "a.nc", "r+"))
    create(zarr.open_group(folder / "lazy").store, RAMP, name="t", dimension_names="yx")
    for name in ("ts", "url"):
        create(folder / name, RAMP)
    return [
        *(create(group, RAMP, name=name) for name in ("a", "ab")),
        *(create(archive, RAMP, name=name) for name in "ab"),
        *(create(f"memory://{folder.name}/{name}", RAMP, overwrite=True) for name in "ab"),
        *(create({}, RAMP) for _ in "ab"),
        *(hdf5.create_dataset(name, data=RAMP) for name in "ab"),
        *file.variables.values(),
        zarr.open_array(f"file://{folder}/url"),
        xr.open_zarr(folder / "lazy", chunks=None, consolidated=False)["t"],
        stack(xr.open_dataset(folder / "classic.nc", engine="scipy"))["t"],
        xr.DataArray(RAMP.copy()),
        ts.open({"driver": "zarr3", "kvstore": f"file://{folder}/ts/"}).result(),
        np.lib.format.open_memmap(folder / "a.npy", "w+", RAMP.dtype, RAMP.shape),
        RAMP.copy(),
    ]


def test_ordinary_arrays_copy_nothing(tmp_path, request):
    def closed_later(opened):
        request.addfinalizer(opened.close)
        return opened

    arrays = ordinary_arrays(tmp_path, closed_later)
    for a in arrays:
        for b in arrays:
            assert ("snapshot" in flip.explain(a, b)) == (a is b), (a, b)


@pytest.mark.parametrize(
    ("a", "b", "are_distinct"),
    [
        ("bucket/a", "bucket/b", True),
        ("bucket/a", "other/a", True),
        ("bucket/a", "bucket/b/../a/", False),
    ],
)
def test_remote_arrays_are_told_apart_by_their_urls(a, b, are_distinct):
    fsspec = pytest.importorskip("fsspec")
    from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper

    class Remote(fsspec.AbstractFileSystem):
        protocol, cachable = "remote", False

    def at(path):
        system = AsyncFileSystemWrapper(Remote(), asynchronous=True)
        place = zarr.storage.StorePath(zarr.storage.FsspecStore(system, path=path))
        return zarr.Array(zarr.AsyncArray(create({}, 0).metadata, place))

    assert ("snapshot" not in flip.explain(at(a), at(b))) == are_distinct


class Counted(Opaque):
    elements = 0

    def __getitem__(self, key):
        self.elements += (block := super().__getitem__(key)).size
        return block


def test_what_cannot_be_identified_is_copied_as_far_as_it_is_read():
    memory = RAMP.copy()
    source = Counted(memory)
    assert "snapshot of a, which an output may overlap" in top.explain(source, memory[4:12])
    top(source, memory[4:12])
    assert_array_equal(memory[4:12], RAMP[:8])
    assert source.elements == 8 * 96


def test_loading_a_view_takes_no_snapshot(device):
    with device.profile() as profile:
        assert_array_equal(np.asarray(ferry.asarray(Opaque(RAMP))[::-1]), RAMP[::-1])
    assert "copied first" not in str(profile)


def test_a_corner_of_a_vast_unidentified_array_is_cheap():
    out = np.zeros((8, 96), "i4")
    top(Opaque(np.broadcast_to(RAMP[1], (1 << 33, 96))), out)
    assert_array_equal(out, RAMP[[1] * 8])


def test_an_output_of_ferrys_or_a_promise_saves_the_copy():
    a, b = Opaque(RAMP), Opaque(np.zeros_like(RAMP))
    for arguments in [
        (a,),
        (a, ferry.empty(RAMP.shape, "i4")),
        (ferry.distinct(a), b),
        (RAMP, ferry.distinct(b)),
        (ferry.distinct(ferry.asarray(a)[::-1]), b),
    ]:
        assert "snapshot" not in flip.explain(*arguments)
    flip(ferry.distinct(a), b)
    assert_array_equal(b[...], RAMP[::-1])
    flip(ferry.distinct(b), ferry.distinct(b))
    assert_array_equal(b[...], RAMP)
