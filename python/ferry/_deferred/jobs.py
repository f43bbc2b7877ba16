"""Describes nodes as a graph, which the library fuses, plans and runs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._adapt import adapt
from .._array import Array
from .._devices import Device
from .._errors import Error, LostError
from .._graph import Graph
from .._kernel import Kernel
from .._options import Options
from . import sources
from .nodes import Node, Operand, Recipe, node_of, nodes_under
from .places import Stamp
from .views import Region, region_of, replayed

# Planning a job takes about as long as computing this many elements. No job counts for more than
# this share of a node, however small that is, since it may read a file.
_ELEMENTS_PER_JOB, _MOST_SHARE_PER_JOB = 1 << 22, 1 / 8
# How much of a folder of chunks is inspected for changes: so many entries, and one for so many
# bytes that are read.
_LEAST_ENTRIES, _BYTES_PER_ENTRY = 10_000, 4096


class Value(NamedTuple):
    """An array of the graph that a task computes."""

    number: int
    """Its node's."""
    region: Region
    dtype: np.dtype[Any]


class Task(NamedTuple):
    kernel: Kernel
    arguments: Mapping[str, Any]
    """Values, arrays and numbers."""


def _value(node: Node, region: Region) -> Value:
    return Value(node.number, region, node.dtype)


def launch(kernel: Kernel, arguments: dict[str, Any], options: Options) -> Any:
    return kernel._program.call(kernel, (), arguments, options)


class Job:
    """The tasks that compute some views of nodes, unless another node is to be `stored_first`.

    It holds no node, so those that only it needed are free to go.
    """

    def __init__(self, wanted: Sequence[tuple[Node, Array | None]], are_stored: bool) -> None:
        """Each node comes with a view of it, or None for all. `are_stored` is of those."""
        self.stored_first: Node | None = None
        self._operands: list[Operand] = []  # while they live, a thread that writes one waits
        self._tasks: list[Task] = []  # last first
        self._stamps: dict[Stamp, float] = {}  # with the bytes that are read
        self._may_skip: set[Value] = set()  # their kernels may leave elements as they were
        demands: dict[Node, dict[Region, Array | None]] = {}
        self._values = []
        for node, view in wanted:
            region = node.region if view is None else region_of(view)
            demands.setdefault(node, {})[region] = view
            self._values.append(_value(node, region))
        self._describe(demands, set(demands) if are_stored else set())

    def _describe(self, demands: dict[Node, dict[Region, Array | None]], stored: set[Node]) -> None:
        shares = {
            node: min(1, sum(own.size for own in demands[node]) / node.size) for node in demands
        }
        spent_above: dict[Node, float] = {}
        for node in nodes_under(demands):
            if node.recipe is None:
                raise LostError("the expression was lost when a copy over its own operand failed")
            if node not in stored and _is_worth_storing(
                node, demands[node], spent_above.get(node, 0)
            ):
                self.stored_first = node
                return
            regions = demands[node]
            covered = min(1, sum(region.size for region in regions) / node.size)
            pushed = _pushed_down(node.recipe, regions)
            for name, array in self._add(node, node.recipe, regions, pushed).items():
                share = shares[node] / covered if pushed else shares[node]
                self._note(node.recipe.operands[name], share * array.nbytes)
                if (below := node_of(array)) is not None:
                    region = region_of(array)
                    demands.setdefault(below, {})[region] = array
                    shares[below] = max(shares.get(below, 0), share * region.size / below.size)
                    spent_above[below] = max(spent_above.get(below, 0), node.spent)
        self._check_files()
        for node, share in shares.items():
            node.spent += max(share, min(_ELEMENTS_PER_JOB / node.size, _MOST_SHARE_PER_JOB))

    def _note(self, operand: Operand, nbytes: float) -> None:
        if operand.failure:
            raise copy.copy(operand.failure)
        if operand.array._node is None:
            self._operands.append(operand)
        if operand.stamp:
            self._stamps[operand.stamp] = nbytes

    def _add(
        self,
        node: Node,
        recipe: Recipe,
        regions: Mapping[Region, Array | None],
        pushed: dict[str, Array] | None,
    ) -> dict[str, Array]:
        """Adds the node's tasks, and returns the arrays that they read."""
        made = next(iter(regions)) if pushed else node.region
        for region in regions.keys() - {made}:
            kernel, scalars = sources.view_kernel(region, node.shape, node.dtype.itemsize)
            ends = {"src": _value(node, made), "dst": _value(node, region)}
            self._tasks.append(Task(kernel, ends | scalars))
        arrays = pushed or {name: operand.array for name, operand in recipe.operands.items()}
        arguments = {**recipe.scalars, recipe.output: _value(node, made)}
        for name, array in arrays.items():
            below = node_of(array)
            arguments[name] = array if below is None else _value(below, region_of(array))
        self._tasks.append(Task(recipe.kernel(len(made.shape)), arguments))
        if isinstance(recipe.how, Kernel):
            self._may_skip.add(_value(node, made))
        return arrays

    def _check_files(self) -> None:
        earliest: dict[str, Stamp] = {}
        for stamp in sorted(self._stamps, key=lambda own: -own.time):
            earliest[stamp.path] = stamp
        for path, stamp in earliest.items():
            read = sum(nbytes for own, nbytes in self._stamps.items() if own.path == path)
            stamp.check(_LEAST_ENTRIES + int(read) // _BYTES_PER_ENTRY)

    def run(self, targets: Sequence[Any], options: Options, are_blank: bool) -> None:
        """Writes each view that was wanted to its target. `are_blank` if those hold zeros."""
        tasks, given = self._tasks[::-1], {}
        for value, target in zip(self._values, targets, strict=True):
            if are_blank or value not in self._may_skip:
                given[value] = target
            else:
                kernel = sources.elementwise_kernel(sources.identity(value.dtype), target.ndim)
                tasks.append(Task(kernel, {"a0": value, "dst": target}))
        if len(tasks) > 1:
            _run_graph(tasks, given, options)
            return
        kernel, arguments = tasks[0]
        bound = {
            name: given[own] if isinstance(own, Value) else own for name, own in arguments.items()
        }
        launch(kernel, bound, options)


def _is_worth_storing(node: Node, regions: Mapping[Region, Any], spent_above: float) -> bool:
    """It is once other expressions have had as much of it computed as storing it would take."""
    if node.is_summary:
        return True
    is_reshaped = isinstance(node.recipe and node.recipe.how, Kernel) and any(
        region.size == node.size
        and sources.follows(region, node.shape, node.dtype.itemsize) is None
        for region in regions
    )
    return (is_reshaped or node.spent - spent_above > 0.999) and node.can_be_kept()


def _pushed_down(recipe: Recipe, regions: Mapping[Region, Array | None]) -> dict[str, Array] | None:
    """One view of an elementwise result is the same operation on that view of its operands."""
    (region, view), *others = regions.items()
    if (
        others
        or view is None
        or not view._steps
        or region.repeats
        or isinstance(recipe.how, Kernel)
    ):
        return None
    try:
        return {
            name: replayed(operand.array, view._steps) if operand.array.shape else operand.array
            for name, operand in recipe.operands.items()
        }
    except Error:  # an operand cannot be reshaped
        return None


def _run_graph(tasks: Sequence[Task], given: Mapping[Value, Any], options: Options) -> None:
    context = options.context
    assert context is not None
    graph = Graph()
    names: dict[Value | int, str] = {}

    def name_of(argument: Any, writes: bool) -> Any:
        if not isinstance(argument, Value | Array | np.ndarray):
            return argument
        key = argument if isinstance(argument, Value) else id(argument)
        if key not in names:
            name = names[key] = f"t{len(names)}"
            array = given.get(key, argument) if isinstance(key, Value) else argument
            if isinstance(array, Value):
                graph.temporary(name, array.region.shape, array.dtype)
            else:
                graph.array(name, _usable(array, context, writes))
        return names[key]

    for number, (kernel, arguments) in enumerate(tasks):
        outputs = [own.name for own in kernel.parameters if own.is_array and own.role != "in"]
        named = {name: name_of(own, name in outputs) for name, own in arguments.items()}
        for name in outputs:
            if name not in named:
                graph.temporary(named.setdefault(name, f"{name}{number}."))
        graph.task(kernel, named)
    plan = graph.plan(device=Device(context), batch=options.batch)
    plan._options = options._replace(batch=0)
    plan()


def _usable(array: Any, context: _native.Context, writes: bool) -> Any:
    """A plan would take an array of another device as if to write it."""
    if isinstance(array, Array) and array._context is not context:
        return adapt(array, "operand", context, writes)
    return array
