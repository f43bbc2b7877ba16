"""The cases in pyclesperanto, on OpenCL."""

from typing import Any

import numpy as np
import pyclesperanto as cle
from programs import Absent

from . import formulas
from .case import FILTERS, Array, Case, Form
from .library import Peer, Place

WINDOWS = {
    "median": cle.median,
    "erode": cle.minimum_filter,
    "dilate": cle.maximum_filter,
    "box": cle.mean_filter,
}
# Its median takes many seconds beyond this many elements.
MOST_SORTED = 27


class Clesperanto(Peer):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        kind = "cpu" if place.device == "cpu" else "gpu"
        if not (names := cle.list_available_devices(kind)):
            raise Absent(f"pyclesperanto finds no {kind.upper()}")
        cle.select_device(names[0], kind)
        cle.wait_for_kernel_to_finish(True)

    def upload(self, values: Array) -> Any:
        return cle.push(values)

    def border(self, case: Case) -> str:
        return "clamp" if case.operation in FILTERS else case.border

    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        if case.layout != "dense" or case.dtype == "f8" or case.border not in ("", "clamp"):
            return []
        rank, setting = len(case.shape), case.setting
        # Its functions allocate outside any pool, so each is given its output.
        match case.operation:
            case "gaussian":
                work, settings = cle.gaussian_blur, [setting] * rank
            case "median" if setting**rank > MOST_SORTED:
                return []
            case name if name in WINDOWS and setting % 2:
                work, settings = WINDOWS[name], [setting // 2] * rank + [0] * (3 - rank)
            case "sobel":
                work, settings = cle.sobel, []
            case name if name in formulas.LINEAR_STENCILS and name != "star":
                weights = cle.push(formulas.weights_of(case))
                work, settings = lambda x, dst: cle.convolve(x, weights, dst), []
            case _:
                return []
        dtype = case.dtype if case.operation in FILTERS else np.float32
        return [lambda x: work(x, self.output(case, dtype), *settings)]

    def output(self, case: Case, dtype: Any) -> Any:
        if "output" not in self.bases:
            self.bases["output"] = cle.create(case.shape, np.dtype(dtype).type)
        return self.bases["output"]

    def trim(self) -> None:
        self.bases.pop("output", None)
