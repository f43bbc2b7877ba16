"""Each of NumPy's ufuncs and casts as an expression of the kernel language."""

from typing import Any

import numpy as np

from .._types import BFLOAT16

DType = np.dtype[Any]


_RELATIONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
COMPARISONS = frozenset(getattr(np, name) for name in _RELATIONS)

_SAME_IN_C = "cbrt exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh"
_DEGREES = {"f": "{0} * (({T})180 / ({T})M_PI)"}
_RADIANS = {"f": "{0} * (({T})M_PI / ({T})180)"}

# By the ufunc's name, and then by the kinds of its loop's first type. Floats are computed as {T}.
_FORMULAS: dict[str, dict[str, str]] = {
    "add": {"b": "{0} | {1}", "iufc": "{0} + {1}"},
    "subtract": {"iufc": "{0} - {1}"},
    "multiply": {"b": "{0} & {1}", "iufc": "{0} * {1}"},
    "divide": {"f": "{0} / {1}", "c": "np_complex_divide({0}, {1})"},
    "floor_divide": {
        "i": "np_floor_divide({0}, {1})",
        "u": "{0} / {1}",
        "f": "np_float_floor_divide({0}, {1})",
    },
    "remainder": {
        "i": "np_remainder({0}, {1})",
        "u": "{0} % {1}",
        "f": "np_float_remainder({0}, {1})",
    },
    "fmod": {"iu": "{0} % {1}", "f": "fmod({0}, {1})"},
    "power": {"iu": "np_power({0}, {1})", "f": "pow({0}, {1})"},
    "float_power": {"f": "pow({0}, {1})"},
    "negative": {"iufc": "-{0}"},
    "positive": {"iufc": "{0}"},
    "absolute": {"bu": "{0}", "ifc": "abs({0})"},
    "fabs": {"f": "abs({0})"},
    "sign": {"u": "{0} != 0", "if": "np_sign({0})"},
    "conjugate": {"iuf": "{0}", "c": "conj({0})"},
    "square": {"iufc": "{0} * {0}"},
    "reciprocal": {"iuf": "1 / {0}"},
    "sqrt": {"f": "sqrt({0})", "c": "np_complex_sqrt({0})"},
    "exp": {"f": "exp({0})", "c": "np_complex_exp({0})"},
    "log": {"f": "log({0})", "c": "np_complex_log({0})"},
    **{name: {"f": f"{name}({{0}})"} for name in _SAME_IN_C.split()},
    **{
        f"arc{name}": {"f": f"a{name}({{0}})"}
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "arctan2": {"f": "atan2({0}, {1})"},
    "hypot": {"f": "hypot({0}, {1})"},
    "copysign": {"f": "copysign({0}, {1})"},
    "nextafter": {"f": "nextafter({0}, {1})"},
    "ldexp": {"f": "ldexp({0}, (i32)clamp({1}, -9999, 9999))"},
    "heaviside": {"f": "np_heaviside({0}, {1})"},
    "logaddexp": {"f": "np_logaddexp({0}, {1})"},
    "logaddexp2": {"f": "np_logaddexp2({0}, {1})"},
    "degrees": _DEGREES,
    "rad2deg": _DEGREES,
    "radians": _RADIANS,
    "deg2rad": _RADIANS,
    **{name: {"biu": "{0}", "f": f"{name}({{0}})"} for name in ("floor", "ceil", "trunc")},
    "rint": {"f": "rint({0})", "c": "complex(rint(real({0})), rint(imag({0})))"},
    "maximum": {"b": "{0} | {1}", "iuf": "max({0}, {1})"},
    "minimum": {"b": "{0} & {1}", "iuf": "min({0}, {1})"},
    "fmax": {"b": "{0} | {1}", "iu": "max({0}, {1})", "f": "fmax({0}, {1})"},
    "fmin": {"b": "{0} & {1}", "iu": "min({0}, {1})", "f": "fmin({0}, {1})"},
    "gcd": {"iu": "np_gcd({0}, {1})"},
    "lcm": {"iu": "np_lcm({0}, {1})"},
    "bitwise_and": {"biu": "{0} & {1}"},
    "bitwise_or": {"biu": "{0} | {1}"},
    "bitwise_xor": {"biu": "{0} ^ {1}"},
    "invert": {"b": "!{0}", "iu": "~{0}"},
    "left_shift": {"iu": "np_left_shift({0}, {1})"},
    "right_shift": {"iu": "np_right_shift({0}, {1})"},
    "bitwise_count": {"iu": "popcount(np_magnitude({0}))"},
    "logical_and": {"biufc": "({0} != 0) & ({1} != 0)"},
    "logical_or": {"biufc": "({0} != 0) | ({1} != 0)"},
    "logical_xor": {"biufc": "({0} != 0) != ({1} != 0)"},
    "logical_not": {"biufc": "{0} == 0"},
    "isnan": {"biu": "false", "fc": "isnan({0})"},
    "isinf": {"biu": "false", "f": "isinf({0})", "c": "np_is_infinite({0})"},
    "isfinite": {
        "biu": "true",
        "f": "isfinite({0})",
        "c": "isfinite(real({0})) & isfinite(imag({0}))",
    },
    "signbit": {"f": "signbit({0})"},
    **{
        name: {"biufc" if sign in ("==", "!=") else "biuf": f"{{0}} {sign} {{1}}"}
        for name, sign in _RELATIONS.items()
    },
}
_FRACTION = {"f": "np_fraction({0})"}
_PAIRS = {
    "divmod": (_FORMULAS["floor_divide"], _FORMULAS["remainder"]),
    "modf": (_FRACTION, _FORMULAS["trunc"]),
}

# The types that kernels take, with their names there.
TYPE_NAMES: dict[DType, str] = {
    np.dtype("?"): "bool",
    BFLOAT16: "bf16",
    **{(own := np.dtype(code)): f"{own.kind}{8 * own.itemsize}" for code in "bhiqBHIQefdFD"},
}


def kind_of(dtype: DType) -> str:
    return "f" if dtype == BFLOAT16 else dtype.kind


def is_short_float(dtype: DType) -> bool:
    return kind_of(dtype) == "f" and dtype.itemsize == 2


def cast(text: str, source: DType, target: DType) -> str:
    """`text`, a name or a call, as astype() converts it."""
    if source == target:
        return text
    if target.kind == "b":
        return f"({text} != 0)"
    if source.kind == "c" and target.kind != "c":
        text = f"real({text})"
    if kind_of(source) in "fc" and target.kind in "iu":
        if target.itemsize < 4:
            text = f"(i32){text}"
        elif target.kind == "u":
            text = f"np_wrapped({text})"
    return f"({TYPE_NAMES[target]}){text}"


def argument(number: int, source: DType, target: DType) -> str:
    """An operand in the type of a loop. Short floats are computed as f32, as in NumPy."""
    text = cast(f"x{number}", source, target)
    return f"(f32){text}" if is_short_float(target) else text


def of_ufunc(name: str, given: list[DType], loop: list[DType]) -> list[str] | None:
    """An expression for each result, or None if there is none for the types of that loop."""
    texts = [argument(number, *types) for number, types in enumerate(zip(given, loop, strict=True))]
    kinds = "".join(map(kind_of, loop))
    if name in _RELATIONS and kinds == "iu":
        return [f"np_compare_mixed({texts[0]}, {texts[1]}) {_RELATIONS[name]} 0"]
    if name in _RELATIONS and kinds == "ui":
        return [f"0 {_RELATIONS[name]} np_compare_mixed({texts[1]}, {texts[0]})"]
    if name == "nextafter" and is_short_float(loop[0]):
        return None
    computed = "f64" if loop[0].itemsize == 8 else "f32"
    found = [
        formula.format(*texts, T=computed)
        for by_kinds in _PAIRS.get(name) or [_FORMULAS.get(name, {})]
        for suited, formula in by_kinds.items()
        if kinds[0] in suited
    ]
    return found or None
