"""The cases in CuPy, and in cuCIM, which works on CuPy's arrays."""

import functools
import math
from typing import Any

import cupy
import numpy as np
from cupyx.scipy import ndimage
from programs import Absent

from . import formulas
from .case import Array, Case, Form
from .library import Peer, Place

MODES = {
    "clamp": "nearest",
    "wrap": "wrap",
    "zero": "constant",
    "mirror": "reflect",
    "reflect": "mirror",
}
FILTERS = {
    "gaussian": "gaussian_filter",
    "box": "uniform_filter",
    "median": "median_filter",
    "erode": "grey_erosion",
    "dilate": "grey_dilation",
}
# A median by sorting takes many seconds beyond this many elements.
MOST_SORTED = 350
# Beyond this many, cuCIM itself chooses a histogram.
MOST_SORTED_BY_CUCIM = 150


class OnCupy(Peer):
    def __init__(self, place: Place) -> None:
        if place.device == "cpu" or not cupy.cuda.is_available():
            raise Absent("CuPy and cuCIM run on NVIDIA's GPUs alone")
        super().__init__(place)

    def upload(self, values: Array) -> Any:
        return cupy.array(values)

    def wait(self, result: Any) -> Any:
        cupy.cuda.get_current_stream().synchronize()
        return result

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result.get())

    def trim(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()

    def image_forms(self, module: Any, case: Case, arguments: dict[str, Any]) -> list[Form]:
        """By a module that is like SciPy's ndimage."""
        match case.operation:
            case "median" if case.setting ** len(case.shape) > MOST_SORTED:
                return []
            case name if name in FILTERS:
                return [lambda x: getattr(module, FILTERS[name])(x, case.setting)]
            case "affine":
                return [lambda x: module.affine_transform(x, arguments["matrix"], order=1)]
            case "resize":
                zoom = np.divide(case.new_shape, case.shape).tolist()
                return [lambda x: module.zoom(x, zoom, order=1, mode="nearest", grid_mode=True)]
            case "sobel":
                along = functools.partial(module.sobel, mode=MODES[case.border])
                return [lambda x: cupy.hypot(*map(functools.partial(along, floats(x)), (0, 1)))]
            case name if name in formulas.LINEAR_STENCILS:
                weights, mode = cupy.asarray(formulas.weights_of(case)), MODES[case.border]
                return [lambda x: module.correlate(x, weights, output=np.float32, mode=mode)]
        return []


def floats(values: Any) -> Any:
    return values.astype(np.float32, copy=False)


class CuPy(OnCupy):
    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        fuse = cupy.fuse(kernel_name=case.operation)
        match case.operation:
            case "stages":
                fused = fuse(lambda x: formulas.stages(cupy, x, **arguments))
                return [lambda x: fused(floats(x))]
            case "scale":
                fused = fuse(lambda x: x * arguments["gain"] + arguments["offset"])
                return [lambda x: fused(floats(x))]
            case "transpose":
                gain, shape = np.float32(arguments["gain"]), case.shape[::-1]
                return [lambda x: cupy.multiply(x.T, gain, out=cupy.empty(shape, np.float32))]
            case "histogram":
                forms: list[Form] = [lambda x: cupy.histogram(x, case.setting, (0, case.top))[0]]
                if case.setting == case.top:
                    forms.append(lambda x: cupy.bincount(x.ravel(), minlength=case.top))
                return forms
        if form := formulas.whole_array_form(cupy, floats, case, arguments):
            return [form]
        return self.image_forms(ndimage, case, arguments)


class CuCim(OnCupy):
    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        from cucim.skimage import filters

        # These are what its public filters call, after converting integers to floats.
        from cucim.skimage._vendored import ndimage as own

        forms, window = self.image_forms(own, case, arguments), (case.setting,) * len(case.shape)
        if case.operation in ("gaussian", "box") and len(case.shape) == 3:
            filtered = getattr(own, FILTERS[case.operation])
            forms.append(lambda x: filtered(x, case.setting, algorithm="shared_memory"))
        if (
            case.operation == "median"
            and len(window) == 2
            and math.prod(window) > MOST_SORTED_BY_CUCIM
        ):
            forms.append(lambda x: filters.median(x, window, mode="reflect", algorithm="histogram"))
        return forms
