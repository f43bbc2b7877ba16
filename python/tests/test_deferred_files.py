"""Deferred expressions over files: what they read, and what happens when those change."""

import os
from pathlib import Path

import ferry
import numpy as np
import pytest
from expressions import bump, is_deferred, plus, shift, shifted, shifted_in_numpy
from ferry._deferred import limits
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("defers_small_results")


@pytest.fixture
def a():
    return np.arange(40 * 30, dtype="i4").reshape(40, 30)


def bytes_read():
    """By this process from files, so far."""
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize("name", ["a.zarr", "a.npy", "a.tif", "a.h5/raw"])
def test_saving_over_a_file_keeps_what_was_made_from_it(a, tmp_path, name):
    ferry.save(path := tmp_path / name, a)
    x = ferry.open(path)
    kept, saved = plus(x), plus(x, 2)
    ferry.save(path, saved)
    assert is_deferred(saved), "it reads the new file, and so needed no copy of the old one"
    assert_array_equal(np.asarray(ferry.open(path)), a + 2)
    ferry.save(path, a * 0)
    assert_array_equal(np.asarray(kept), a + 1)
    assert_array_equal(np.asarray(saved), a + 2)


def test_a_cancelled_save_over_its_own_file_can_be_tried_again(a, tmp_path):
    ferry.save(path := tmp_path / "a.npy", a)
    y = plus(ferry.open(path))
    with pytest.raises(ZeroDivisionError):
        ferry.save(path, y, batch=512, progress=lambda _: 1 / 0)
    ferry.save(path, y)
    assert_array_equal(np.load(path), a + 1)


def test_a_container_gains_a_member_while_expressions_read_another(a, tmp_path):
    ferry.save(tmp_path / "a.h5/raw", a)
    x = ferry.open(tmp_path / "a.h5/raw")
    results = [plus(x, number) for number in range(3)]
    for number, result in enumerate(results):
        ferry.save(tmp_path / f"a.h5/plus{number}", result)
    for number, result in enumerate(results):
        assert_array_equal(np.asarray(ferry.open(tmp_path / f"a.h5/plus{number}")), a + number)
        assert_array_equal(np.asarray(result), a + number)


def test_an_unknown_dataset_may_be_the_file_unless_it_is_promised_not_to_be(a, tmp_path):
    class Unknown:
        shape, dtype = a.shape, a.dtype

        def __init__(self, memory):
            self.memory = memory

        def __getitem__(self, key):
            return self.memory[key]

        def __setitem__(self, key, values):
            self.memory[key] = values

    ferry.save(path := tmp_path / "a.npy", a)
    y = plus(ferry.open(path))
    ferry.copy(ferry.distinct(Unknown(other := np.zeros_like(a))), y)
    assert is_deferred(y)
    bump(Unknown(np.load(path, mmap_mode="r+")))
    assert_array_equal(np.asarray(y), a + 1)
    assert_array_equal(other, a + 1)


def by_zarr(path):
    return pytest.importorskip("zarr").open_array(path, mode="r+")


def by_memmap(path):
    return np.load(path, mmap_mode="r+")


@pytest.mark.parametrize(
    ("name", "reader", "writer"),
    [
        ("a.zarr", ferry.open, lambda path: ferry.open(path, "r+")),
        ("a.zarr", ferry.open, by_zarr),
        ("a.zarr", lambda path: ferry.asarray(by_zarr(path)), lambda path: ferry.open(path, "r+")),
        ("a.npy", ferry.open, by_memmap),
        ("a.npy", lambda path: ferry.borrow(by_memmap(path)), lambda path: ferry.open(path, "r+")),
    ],
)
def test_an_edit_by_any_route_does_not_reach_earlier_expressions(a, tmp_path, name, reader, writer):
    ferry.save(path := tmp_path / name, a)
    ferry.save(other := tmp_path / f"other-{name}", a)
    x = reader(path)
    y = plus(x)
    bump(writer(other))
    assert is_deferred(y)
    bump(writer(path))
    assert_array_equal(np.asarray(y), a + 1)
    assert_array_equal(np.asarray(plus(x)), a + 1001)


@pytest.mark.parametrize("name", ["a.zarr", "a.npy"])
@pytest.mark.parametrize("removes", [False, True])
def test_a_file_that_another_program_changed_is_an_error(a, tmp_path, name, removes):
    is_zarr = name.endswith("zarr")
    ferry.save(
        path := tmp_path / name, a, **{"chunks": (8, 8), "compression": None} if is_zarr else {}
    )
    x = ferry.open(path)
    y, file = plus(x), path / "c/2/1" if is_zarr else path
    if removes:
        file.unlink()
    else:
        with file.open("r+b") as opened:
            opened.seek(-4, os.SEEK_END)
            opened.write(b"\0\0\0\0")
    with pytest.raises(ferry.FileError, match="has changed or gone"):
        np.asarray(y)
    if not removes:
        assert_array_equal(np.asarray(plus(x)), np.asarray(x) + 1)


@pytest.mark.parametrize("options", [{}, {"version": 2}, {"shards": (8, 6)}])
def test_a_view_looks_for_changes_in_its_own_chunks_however_many_there_are(a, tmp_path, options):
    ferry.save(path := tmp_path / "a.zarr", a, chunks=(2, 3), compression=None, **options)
    name = "17.4" if "version" in options else "c/4/2" if options else "c/17/4"
    file = path / name if (path / name).exists() else path / name.replace(".", "/")
    x = ferry.open(path)
    near, far = plus(x[::-1, 6:].T), plus(x)
    times, contents = file.stat(), file.read_bytes()
    file.write_bytes(b"\1" + contents[1:])
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))  # as `cp -p` does
    for view in (near[6, 5], near[::-1, 4:6], far[34:, 12], far.reshape(-1)[1000:1040]):
        with pytest.raises(ferry.FileError, match="has changed or gone"):
            view.tolist()
    assert_array_equal(far[:30, 12], a[:30, 12] + 1)


def test_a_dataset_in_memory_is_read_at_once(a):
    dataset = pytest.importorskip("zarr").array(a)
    y = plus(ferry.asarray(dataset))
    dataset[:] = 0
    assert_array_equal(np.asarray(y), a + 1)


@pytest.fixture
def scan(tmp_path):
    """A Zarr array of 4 MiB, with the bytes of its chunks."""
    values = np.random.default_rng(0).integers(0, 4096, (2, 2, 32, 128, 128), "u2")
    axes = [
        ferry.Axis(name, kind, scale=2)
        for name, kind in zip("tczyx", ["time", "channel", *["space"] * 3], strict=True)
    ]
    ferry.save(path := tmp_path / "scan.ome.zarr", values, axes=axes, chunks=(1, 1, 8, 64, 64))
    return values, path, sum(own.stat().st_size for own in path.glob("**/c/*/*/*/*/*"))


def test_a_difference_of_gaussians_goes_from_file_to_file_in_one_pass(
    scan, tmp_path, device_name, monkeypatch
):
    from ferry import ndimage

    scipy = pytest.importorskip("scipy.ndimage")
    values, path, stored = scan
    sigmas = (0, 1, 1, 1), (0, 1, 2, 2)

    def script():
        x = ferry.open(path)[:, 0].astype("f4")
        dog = ndimage.gaussian_filter(x, sigmas[0]) - ndimage.gaussian_filter(x, sigmas[1])
        ferry.save(tmp_path / "dog.zarr", dog * 2)

    monkeypatch.setattr(limits, "LEAST_DEFERRED_BYTES", 1 << 20)
    with ferry.device(device_name, memory="3M") as device:
        script()  # it loads the libraries and the kernels
        allocated, allocate = [], ferry._native.allocate
        monkeypatch.setattr(
            ferry._native, "allocate", lambda *how: allocated.append(how[1]) or allocate(*how)
        )
        before, read = device.stats(), bytes_read()
        script()
        read, after = bytes_read() - read, device.stats()
    assert stored / 2 <= read < 1.05 * stored / 2
    assert after["batches"] - before["batches"] > 1
    assert after["bytes_down"] - before["bytes_down"] <= values[:, 0].size * 4
    assert all(np.prod(shape) < 100 for _, _, shape in allocated)
    x, result = values[:, 0].astype("f4"), ferry.open(tmp_path / "dog.zarr")
    expected = 2 * (scipy.gaussian_filter(x, sigmas[0]) - scipy.gaussian_filter(x, sigmas[1]))
    assert_allclose(np.asarray(result), expected, atol=0.01)
    assert result.axes == tuple("tzyx") and result.axes[-1].scale == 2


def test_only_the_chunks_of_a_view_are_read(scan):
    values, path, stored = scan
    planes = ferry.open(path)[0, 0, :, 0]
    for _ in range(2):  # the first loads the kernels
        y = plus(shifted(planes.astype("i4")))
        read = bytes_read()
        got = np.asarray(y[9:12, 5:50])
    assert bytes_read() - read < 1.5 * stored / 64
    assert_array_equal(got, shifted_in_numpy(values[0, 0, :, 0])[9:12, 5:50] + 1)


def test_a_terabyte_takes_no_memory(tmp_path):
    huge = ferry.create(tmp_path / "huge.zarr", (1 << 19, 1 << 19), "i4", chunks=(64, 64))
    ferry.copy(huge[70_000, 5:9], np.int32([1, 2, 3, 4]))
    y = plus(shifted(plus(huge)))
    assert np.asarray(y[70_001, 4:10]).tolist() == [2, 3, 4, 5, 6, 2]
    assert np.asarray(shift(y[70_001:70_003, 5:7])).tolist() == [[3, 4], [3, 4]]


def test_a_result_that_is_too_large_for_ram_is_kept_on_disk(monkeypatch):
    monkeypatch.setattr(limits, "most_bytes_in_ram", lambda: 1 << 20)
    values = np.asarray(plus(ferry.zeros((1024, 1024), "i4")))
    mapping = next(
        own
        for own in Path("/proc/self/maps").read_text().splitlines()
        if own.startswith(f"{values.ctypes.data:x}-")
    )
    assert mapping.endswith("(deleted)") and values.min() == 1
