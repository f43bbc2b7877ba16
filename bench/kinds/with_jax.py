"""The cases in JAX, compiled. Nothing is computed in TF32."""

import os
from typing import Any

import jax
from programs import Absent

from . import formulas
from .case import Array, Case, Form
from .library import Peer, Place

jnp = jax.numpy


def floats(values: Any) -> Any:
    return values.astype(jnp.float32)


def padded(values: Any, radius: int, border: str) -> Any:
    return jnp.pad(values, radius, formulas.NUMPY_BORDERS[border])


class Jax(Peer):
    def __init__(self, place: Place) -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        super().__init__(place)
        jax.config.update("jax_default_matmul_precision", "highest")
        try:
            self.device = jax.devices("cpu" if place.device == "cpu" else "gpu")[0]
        except RuntimeError:
            raise Absent("JAX finds no GPU") from None

    def upload(self, values: Array) -> Any:
        return jax.device_put(values, self.device)

    def wait(self, result: Any) -> Any:
        return result.block_until_ready()

    def given(self, case: Case, base: Any) -> Any:
        if formulas.has_ghost_cells(case):
            return padded(base, formulas.radius_of(case), case.border)
        return base

    def on_base(self, case: Case, form: Form) -> Form:
        """It has no views, so taking one is compiled too."""
        compiled: Form = jax.jit(super().on_base(case, form))
        return compiled

    def forms(self, case: Case, arguments: dict[str, Any]) -> list[Form]:
        match case.operation:
            # It would narrow f64, and would take seconds to compile a matrix in as a constant.
            case name if case.dtype == "f8" or name.startswith("matmul"):
                return []
            case "transpose":
                return [lambda x: floats(x).T * arguments["gain"]]
            case "histogram" if case.setting == case.top:
                return [lambda x: jnp.bincount(x.ravel(), length=case.top)]
        form = formulas.fused_form(jnp, floats, padded, case, arguments)
        form = form or formulas.whole_array_form(jnp, floats, case, arguments)
        return [form] if form else []
