"""Task graphs and their plans. docs/graphs.md explains how they run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from numpy.typing import DTypeLike

from . import _native
from ._adapt import as_number
from ._array import Array, resolved
from ._arrays import wrap
from ._devices import Device, context_of
from ._errors import ArgumentError, Error
from ._filters import arrangement
from ._kernel import ROLES, Kernel
from ._options import Options, Reporter, amended
from ._types import (
    Layout,
    Shape,
    Size,
    checked_choice,
    checked_count,
    checked_dtype,
    checked_shape,
    checked_size,
    layout,
    suggestion,
)


@dataclass(frozen=True)
class _Value:
    """An array, a number, or with neither, a temporary."""

    array: Any = None
    number: int | float | complex | None = None
    layout: Layout | None = None
    in_mode: int | None = None
    out_mode: int | None = None

    def _modes(self, wrapped: Array | None) -> tuple[int, int]:
        """Only the device's resident arrays announce their changes, so others move every run."""
        is_resident = wrapped is None or (wrapped is self.array and not resolved(wrapped)._is_plain)
        usual = int(not is_resident)
        return (
            usual if self.in_mode is None else self.in_mode,
            usual if self.out_mode is None else self.out_mode,
        )

    def describe(self, name: str, wrapped: Array | None) -> tuple[Any, ...]:
        return name, wrapped, self.number, self.layout, *self._modes(wrapped)

    def is_plain(self, wrapped: Array) -> bool:
        """Whether the caller reads and changes it directly, between runs."""
        is_direct = resolved(wrapped)._is_plain or not isinstance(self.array, Array)
        return is_direct and all(self._modes(wrapped))


@dataclass(frozen=True)
class _Task:
    kernel: Kernel
    arguments: tuple[
        tuple[str, str | None, int | float | complex | None], ...
    ]  # parameter, value, constant
    name: str | None
    device: str | None


class Graph:
    """Kernels in order, over named arrays, scalars and temporaries."""

    def __init__(self) -> None:
        self._values: dict[str, _Value] = {}
        self._tasks: list[_Task] = []
        self._repeats: list[tuple[int, int, int]] = []  # first task, task count, rounds

    def _add(self, name: str, value: _Value) -> None:
        if not isinstance(name, str):
            raise ArgumentError(f"'name' must be text, not {name!r}")
        if name in self._values:
            raise ArgumentError(f"the graph already has '{name}'")
        self._values[name] = value

    def array(
        self,
        name: str,
        array: Any,
        *,
        upload: Literal["first_run", "every_run"] | None = None,
        download: Literal["on_demand", "every_run"] | None = None,
    ) -> None:
        """Adds an array. By default a resident one moves when it must, and any other every run."""
        if array is None:
            raise ArgumentError(f"'{name}' must be an array, not None")
        in_mode = out_mode = None
        if upload is not None:
            in_mode = checked_choice(upload, ("first_run", "every_run"), "upload")
        if download is not None:
            out_mode = checked_choice(download, ("on_demand", "every_run"), "download")
        self._add(name, _Value(array, in_mode=in_mode, out_mode=out_mode))

    def scalar(self, name: str, value: float) -> None:
        """Adds a number, which a run may replace."""
        self._add(name, _Value(number=as_number(value, name)))

    def temporary(
        self, name: str, shape: Shape | None = None, dtype: DTypeLike | None = None
    ) -> None:
        """Adds an array that lasts for one run. By default it is as its first task declares it."""
        if shape is None and dtype is None:
            self._add(name, _Value())
        elif shape is None or dtype is None:
            raise ArgumentError(f"'{name}' needs both a shape and a dtype, or neither")
        else:
            self._add(
                name, _Value(layout=layout(checked_shape(shape, name), checked_dtype(dtype, name)))
            )

    def task(
        self,
        kernel: Kernel,
        arguments: Mapping[str, str | float],
        *,
        name: str | None = None,
        device: str | None = None,
    ) -> None:
        """Adds a call. `arguments` gives each parameter the name of a value, or a constant.

        `device` puts it on one of the devices that were opened together, such as "cuda:1".
        """
        if not isinstance(kernel, Kernel):
            raise ArgumentError(f"'kernel' must be a ferry.Kernel, not {type(kernel).__name__}")
        if not isinstance(arguments, Mapping) or not all(isinstance(key, str) for key in arguments):
            raise ArgumentError(f"'arguments' must be a dict by name, not {arguments!r}")
        if not isinstance(name, str | None) or not isinstance(device, str | None):
            raise ArgumentError("a task's 'name' and 'device' must be text")
        listed = tuple(
            (key, given, None) if isinstance(given, str) else (key, None, as_number(given, key))
            for key, given in arguments.items()
        )
        self._tasks.append(_Task(kernel, listed, name, device))

    @contextlib.contextmanager
    def repeat(self, rounds: int) -> Iterator[None]:
        """The tasks that are added in this `with` block run `rounds` times in a row."""
        first, count = len(self._tasks), checked_count(rounds, "rounds", 62)
        yield
        self._repeats.append((first, len(self._tasks) - first, count))

    def plan(
        self, *, device: Device | None = None, batch: Size = None, memory: Size = None
    ) -> "Plan":
        """Checks and compiles the graph. `memory` caps what its arrays hold of each device."""
        return Plan(self, device=device, batch=batch, memory=memory)

    def _written(self) -> set[str | None]:
        written = set()
        for task in self._tasks:
            written |= {value for name, value, _ in task.arguments if name in task.kernel._outputs}
        return written

    def _tasks_sparing_channels(self) -> list[_Task]:
        """Standard filters get the defaults that the names of their arrays' axes call for."""
        named = {
            name: (value.array.shape, value.array.axes)
            for name, value in self._values.items()
            if isinstance(value.array, Array) and value.array.axes
        }
        tasks = []
        for task in self._tasks:
            given = {parameter: value or "" for parameter, value, _ in task.arguments}
            src, dst = given.get("src", ""), given.get("dst", "")
            found = named.get(src) or named.get(dst)
            if found and (how := arrangement(task.kernel, *found)):
                if how.moves_axes:
                    raise ArgumentError(
                        f"'{src}' has channels or time after an axis of space, so a graph needs "
                        f"the arrays of {task.kernel.name} as transpose{how.order}"
                    )
                named.setdefault(dst, found)
                extra = ((key, None, own) for key, own in how.defaults.items() if key not in given)
                task = replace(task, arguments=(*task.arguments, *extra))
            tasks.append(task)
        return tasks

    def _context(self, device: Device | None) -> _native.Context:
        for value in self._values.values():
            if device is None and isinstance(value.array, Array) and not value.array.device.closed:
                return value.array._context
        return context_of(device)


def recover(arrays: Iterable[Array]) -> None:
    """After a failed run, they take whatever the host holds in place of what was lost."""
    for array in arrays:
        with contextlib.suppress(Error, RuntimeError):
            array._recover()


class Plan:
    """A graph that is ready to run many times. `plan[name]` is one of its arrays."""

    def __init__(
        self, graph: Graph, *, device: Device | None = None, batch: Size = None, memory: Size = None
    ) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentError(f"'graph' must be a ferry.Graph, not {type(graph).__name__}")
        context, written = graph._context(device), graph._written()
        self._options: Options | None = None
        self._arrays: dict[str, Array] = {}
        self._plain_outputs: list[Array] = []
        roles = {}
        for name, value in graph._values.items():
            if value.array is not None:
                self._arrays[name] = wrap(value.array, name, context, writes=name in written)
                roles[name] = "inout" if name in written else "in"
                if name in written and self._arrays[name].readonly:
                    raise ArgumentError(f"'{name}' is written, but its array is read-only")
                if name in written and value.is_plain(self._arrays[name]):
                    self._plain_outputs.append(self._arrays[name])
            elif value.number is not None:
                roles[name] = "scalar"
        self._plan = _native.make_plan(
            context,
            "the plan",
            tuple((name, ROLES.index(role) + 1, 0) for name, role in roles.items()),
            tuple(self._arrays.get(name) for name in roles),
            tuple(
                each.describe(name, self._arrays.get(name)) for name, each in graph._values.items()
            ),
            tuple(
                (t.kernel._program, t.arguments, t.name, t.device)
                for t in graph._tasks_sparing_channels()
            ),
            tuple(graph._repeats),
            checked_size(batch, "batch"),
            checked_size(memory, "memory"),
        )

    def __call__(self, /, **values: Any) -> None:
        """Runs it. For this run, `values` replace scalars, or arrays of the same type and shape."""
        try:
            self._plan.run(values, self._options)
        except BaseException:
            recover(self._plain_outputs)  # as after a call, they are merely partly written
            raise

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            raise KeyError(f"the plan has no array {name!r}{suggestion(name, self._arrays)}")
        return self._arrays[name]

    def with_options(self, *, batch: Size = None, progress: Reporter | None = None) -> Self:
        """The same plan, whose runs have such batches, or report progress."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _options=amended(self._options, None, batch, progress))
        return other

    def warm_up(self) -> None:
        """Does now the set-up and the lasting uploads of the first run."""
        self._plan.warm_up()

    def free_memory(self) -> None:
        """Brings its results to the host and frees its device memory. It can run again."""
        self._plan.free_memory()

    def explain(self) -> str:
        """The phases, batches and copies that a run would have now."""
        return self._plan.explain()
