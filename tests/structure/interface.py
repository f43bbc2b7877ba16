"""Checks that the public interface only grows: that every fact in interface.txt still holds.

The facts are the exported functions and their types, the sizes and fields of structs, the values of
constants, and the names and parameters of the Python package and the standard kernels. A new fact
must be recorded, so that it too is kept: --record appends it, and never removes one.

Usage: interface.py BUILD_DIR [--record]
"""

import inspect
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang import cindex

ROOT = Path(__file__).resolve().parents[2]
RECORD = Path(__file__).with_name("interface.txt")
Kind = cindex.CursorKind
PYTHON_PROTOCOLS = ("__call__", "__enter__", "__getitem__", "__array__", "__dlpack__", "__len__")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def parse(headers: Path) -> Iterator[Any]:
    text = "".join(f'#include "ferry/{each.name}"\n' for each in sorted(headers.glob("ferry/*.h")))
    builtins = output_of("cc", "-print-file-name=include").strip()
    unit = cindex.Index.create().parse(
        "all.c",
        ["-std=c11", f"-I{headers}", f"-isystem{builtins}"],
        [("all.c", text)],
        cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    if errors := [str(each) for each in unit.diagnostics if each.severity >= each.Error]:
        sys.exit("\n".join(errors))
    for cursor in unit.cursor.get_children():
        if cursor.location.file and cursor.location.file.name.startswith(str(headers)):
            yield cursor


def struct_facts(struct: Any) -> Iterator[str]:
    """A field's place in the order matters too, since programs initialise structs by position."""
    yield f"struct {struct.spelling} has {struct.type.get_size()} bytes"
    for place, field in enumerate(struct.type.get_fields()):
        if field.spelling != "reserved":
            where = f"#{place} @{field.get_field_offsetof() // 8}"
            yield f"field {struct.spelling}.{field.spelling} {where}: {field.type.spelling}"


def c_facts(headers: Path) -> Iterator[str]:
    for cursor in parse(headers):
        name, header = cursor.spelling, Path(cursor.location.file.name).name
        if cursor.kind == Kind.FUNCTION_DECL:
            kind = "inline" if cursor.is_definition() else "function"
            yield f"{kind} {name} in {header}: {cursor.type.spelling}"
        elif cursor.kind == Kind.STRUCT_DECL and cursor.is_definition():
            yield from struct_facts(cursor)
        elif cursor.kind == Kind.ENUM_DECL:
            yield from (f"constant {c.spelling} = {c.enum_value}" for c in cursor.get_children())
        elif cursor.kind == Kind.TYPEDEF_DECL:
            yield f"type {name} in {header}: {cursor.underlying_typedef_type.spelling}"
        elif cursor.kind == Kind.MACRO_DEFINITION and not name.endswith("_H"):
            value = " ".join(token.spelling for token in list(cursor.get_tokens())[1:])
            yield f"macro {name}" + ("" if name.startswith("FERRY_VERSION_") else f" = {value}")


def parameter_facts(name: str, function: Any) -> Iterator[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for place, each in enumerate(parameters):
        ways = [f"#{place}"] if each.kind <= each.POSITIONAL_OR_KEYWORD else []
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            ways.append(each.name)
        if ways and each.name != "self":
            default = "" if each.default is each.empty else ", optionally"
            yield f"python {name} takes {' '.join(ways)}{default}"


def class_facts(name: str, kind: type) -> Iterator[str]:
    if issubclass(kind, BaseException):
        yield from (f"python {name} is a {base.__name__}" for base in kind.__mro__[1:-3])
        return
    inherited = set(dir(tuple))
    for member in {*dir(kind), *getattr(kind, "__annotations__", ())}:
        if member in PYTHON_PROTOCOLS or not (member.startswith("_") or member in inherited):
            yield f"python {name}.{member}"
            yield from parameter_facts(f"{name}.{member}", getattr(kind, member, None))


def python_facts(build: Path) -> Iterator[str]:
    sys.path.insert(0, str(build / "python"))
    import ferry.ndimage

    for name in ferry.__all__:
        value = getattr(ferry, name)
        yield f"python {name}"
        yield from (class_facts if isinstance(value, type) else parameter_facts)(name, value)
    for name in ferry.ndimage.__all__:
        yield f"python ndimage.{name}"
        yield from parameter_facts(f"ndimage.{name}", getattr(ferry.ndimage, name))
    for name in ferry.fft.__all__:
        yield f"python fft.{name}"
        if (own := getattr(ferry.fft, name)).__module__ == "ferry.fft":  # the others are NumPy's
            yield from parameter_facts(f"fft.{name}", own)
    for name in dir(ferry.kernels):
        if isinstance(kernel := getattr(ferry.kernels, name), ferry.Kernel):
            for place, each in enumerate(kernel.parameters):
                where = "" if each.role == "extent" else f"#{place} "
                yield f"kernel {name} takes {where}{each.name}: {each.role}"


def export_faults(facts: set[str], library: Path) -> list[str]:
    """The Halide runtime is a library of its own, which its tests link with."""
    declared = {f.split()[1] for f in facts if f.startswith("function ") and "halide" not in f}
    exported = set(output_of("nm", "-D", "--defined-only", "-j", library).split())
    return [f"declared but not exported: {name}" for name in sorted(declared - exported)] + [
        f"exported but not declared: {name}" for name in sorted(exported - declared)
    ]


def differences(recorded: set[str], facts: set[str]) -> list[str]:
    return [f"no longer holds: {fact}" for fact in sorted(recorded - facts)] + [
        f"is new; `make interface` records it: {fact}" for fact in sorted(facts - recorded)
    ]


def main() -> str | None:
    build = Path(sys.argv[1])
    facts = {*c_facts(ROOT / "include"), *python_facts(build)}
    recorded = set(RECORD.read_text().splitlines())
    if "--record" in sys.argv:
        recorded |= facts
        RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded)))
    faults = differences(recorded, facts) + export_faults(facts, build / "libferry.so")
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
