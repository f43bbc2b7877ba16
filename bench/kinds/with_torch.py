"""The cases in PyTorch, plain and compiled. Nothing is computed in TF32."""

import os
from typing import Any

import numpy as np
import torch
from programs import Absent

from . import formulas
from .case import Array, Case, Form
from .library import Peer, Place

functional = torch.nn.functional
MODES = {"clamp": "replicate", "wrap": "circular", "zero": "constant", "reflect": "reflect"}
# A compiler has nothing to add to these.
LIBRARY_CALLS = ("matmul", "matmul_loop", "histogram")


def floats(values: Any) -> Any:
    return values.float()


def padded(values: Any, radius: int, border: str) -> Any:
    return functional.pad(values[None], (radius,) * 2 * values.ndim, MODES[border])[0]


def can_pad(case: Case) -> bool:
    return case.border in MODES and formulas.radius_of(case) < min(case.shape)


class PyTorch(Peer):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.device = "cpu" if place.device == "cpu" else "cuda"
        if self.device == "cuda" and not torch.cuda.is_available():
            raise Absent("PyTorch finds no GPU")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False

    def upload(self, values: Array) -> Any:
        """It has few operations on u16, and the benchmark's values fit i16."""
        signed = values.view(np.int16) if values.dtype == np.uint16 else values
        return torch.from_numpy(signed).to(self.device, copy=True)

    def wait(self, result: Any) -> Any:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return result

    def to_numpy(self, result: Any) -> Array:
        return np.asarray(result.cpu().numpy())

    def trim(self) -> None:
        torch.cuda.empty_cache()

    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        match case.operation:
            case "resize":
                mode = "bilinear" if len(case.shape) == 2 else "trilinear"
                resize, shape = functional.interpolate, case.new_shape
                return [lambda x: resize(floats(x)[None, None], shape, mode=mode)[0, 0]]
            case "transpose":
                return [lambda x: (floats(x).T * arguments["gain"]).contiguous()]
            case "histogram" if case.setting == case.top:
                return [lambda x: torch.bincount(x.flatten(), minlength=case.top)]
            case "histogram" if case.dtype == "f4":
                return [lambda x: torch.histc(x, case.setting, 0, case.top)]
            case "convolve" | "convolve_any" if can_pad(case):
                weights, radius = arguments["weights"][None, None], formulas.radius_of(case)
                convolve = functional.conv2d
                return [
                    lambda x: convolve(padded(floats(x), radius, case.border)[None], weights)[0]
                ]
        form = formulas.whole_array_form(torch, floats, case, arguments)
        return [form] if form else []


class Compiled(PyTorch):
    def __init__(self, place: Place) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # other workers have the other cores
        super().__init__(place)
        torch._dynamo.config.recompile_limit = 256

    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        if case.operation in LIBRARY_CALLS or (case.border and not can_pad(case)):
            return []
        form = formulas.fused_form(torch, floats, padded, case, arguments)
        return [form] if form else super().forms(case, arguments)

    def given(self, case: Case, base: Any) -> Any:
        if formulas.has_ghost_cells(case):
            return padded(base, formulas.radius_of(case), case.border)
        return base

    def on_base(self, case: Case, form: Form) -> Form:
        compiled = torch.compile(form, fullgraph=True, dynamic=False)
        return super().on_base(case, compiled)
