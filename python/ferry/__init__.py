"""Run a kernel over arrays of any layout and any size, on any GPU or the CPU."""

from . import _glue, _native, fft, kernels, ndimage
from ._array import Array
from ._arrays import array, asarray, borrow, copy, empty, zeros
from ._axes import Axis
from ._deferred import fuse
from ._devices import Device, DeviceInfo, current_device, device, devices
from ._errors import (
    ArgumentError,
    DeviceError,
    Error,
    FileError,
    LostError,
    NoDeviceError,
    OutOfMemoryError,
    RangeError,
    SourceError,
    UnsupportedError,
)
from ._files import create, open, save
from ._foreign import ForeignParameter, foreign
from ._graph import Graph, Plan
from ._kernel import Kernel, Parameter, kernel
from ._numpy import functions as _functions  # noqa: F401 (Array's methods call it)
from ._options import Progress
from ._profile import Profile
from ._stores import distinct

__all__ = [
    "ArgumentError",
    "Array",
    "Axis",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "FileError",
    "ForeignParameter",
    "Graph",
    "Kernel",
    "LostError",
    "NoDeviceError",
    "OutOfMemoryError",
    "Parameter",
    "Plan",
    "Profile",
    "Progress",
    "RangeError",
    "SourceError",
    "UnsupportedError",
    "array",
    "asarray",
    "borrow",
    "copy",
    "create",
    "current_device",
    "device",
    "devices",
    "distinct",
    "empty",
    "fft",
    "foreign",
    "fuse",
    "kernel",
    "kernels",
    "ndimage",
    "open",
    "save",
    "zeros",
]

__version__: str = _native.version

_native.connect(_glue)
