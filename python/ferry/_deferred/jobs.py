"""Describes nodes as a graph, which the library fuses, plans and runs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._adapt import adapt
from .._array import Array
from .._arrays import wrap
from .._errors import Error, LostError
from .._graph import recover
from .._kernel import ROLES, Kernel
from .._options import Options
from .._types import layout
from . import sources
from .nodes import Node, Operand, Recipe, node_of, nodes_under
from .stamps import Stamp
from .views import Region, region_of, replayed

# Planning a job takes about as long as computing this many elements. No job counts for more than
# this share of a node, however small that is, since it may read a file.
_ELEMENTS_PER_JOB, _MOST_SHARE_PER_JOB = 1 << 22, 1 / 8
_IN, _INOUT = (ROLES.index(role) + 1 for role in ("in", "inout"))


class Value:
    """An array that a task computes."""

    __slots__ = ("dtype", "may_have_gaps", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype
        self.may_have_gaps = False  # its kernel may leave elements as they were


# A kernel, its values and arrays, and its numbers.
Task = tuple[Kernel, Mapping[str, Any], Mapping[str, Any]]


class _Demand:
    """What a job needs of one node."""

    __slots__ = ("share", "spent_above", "views", "whole")

    def __init__(self) -> None:
        self.whole: Value | None = None
        self.views: dict[Region, tuple[Array, Value]] = {}
        self.share = 0.0  # how much of the node will be computed, roughly
        self.spent_above = 0.0  # the most `spent` of the nodes that read it

    def add(self, node: Node, view: Array | None, share: float) -> Value:
        """`share` is how much of the view is needed."""
        if view is not None and view._steps and (region := region_of(view)) != node.region:
            self.share = max(self.share, share * region.size / node.size)
            return self.views.setdefault(region, (view, Value(region.shape, node.dtype)))[1]
        self.share = max(self.share, share)
        self.whole = self.whole or Value(node.shape, node.dtype)
        return self.whole

    def is_worth_storing(self, node: Node) -> bool:
        """It is once other expressions have had as much of it computed as storing it would take."""
        if node.is_summary:
            return True
        is_reshaped = bool(self.views) and any(
            region.size == node.size
            and isinstance(node.recipe and node.recipe.how, Kernel)
            and sources.follows(region, node.shape, node.dtype.itemsize) is None
            for region in self.views
        )
        return (is_reshaped or node.spent - self.spent_above > 0.999) and node.can_be_kept()

    def pushed_down(self, recipe: Recipe) -> tuple[Region, Value, dict[str, Array]] | None:
        """One view of an elementwise result is the same operation on that view of its operands."""
        if self.whole or len(self.views) > 1 or isinstance(recipe.how, Kernel):
            return None
        [(region, (view, value))] = self.views.items()
        arrays = {name: operand.array for name, operand in recipe.operands.items()}
        try:
            views = {name: replayed(own, view._steps) for name, own in arrays.items() if own.shape}
        except Error:  # an operand cannot be reshaped
            return None
        return None if region.repeats else (region, value, arrays | views)


def launch(kernel: Kernel, arguments: dict[str, Any], options: Options) -> Any:
    return kernel._program.call(kernel, (), arguments, options)


class Job:
    """The tasks that compute some views of nodes, unless another node is to be `stored_first`.

    It holds no node, so those that only it needed are free to go.
    """

    def __init__(self, nodes: Sequence[Node], view: Array | None = None) -> None:
        """It computes the nodes in order to store them, or else that view of the only one."""
        self.stored_first: Node | None = None
        self._operands: list[Operand] = []  # while they live, a thread that writes one waits
        self._tasks: list[Task] = []  # last first
        self._stamps: dict[Stamp, Array] = {}  # with the view that is read
        demands = {node: _Demand() for node in nodes}
        self._values = [demands[node].add(node, view, 1) for node in nodes]
        for node in nodes_under(nodes):
            if node.recipe is None:
                raise LostError("the expression was lost when a copy over its own operand failed")
            if (view is not None or node not in nodes) and demands[node].is_worth_storing(node):
                self.stored_first = node
                return
            self._add(node, node.recipe, demands)
        if self._stamps:
            self._check_files()
        for node, demand in demands.items():
            node.spent += max(demand.share, min(_ELEMENTS_PER_JOB / node.size, _MOST_SHARE_PER_JOB))

    def _add(self, node: Node, recipe: Recipe, demands: dict[Node, _Demand]) -> None:
        demand = demands[node]
        share = demand.share
        if pushed := demand.pushed_down(recipe):
            region, made, arrays = pushed
            share *= node.size / region.size
        else:
            made, arrays = demand.whole or Value(node.shape, node.dtype), {}
            made.may_have_gaps = isinstance(recipe.how, Kernel)
            for region, (_, value) in demand.views.items():
                kernel, scalars = sources.view_kernel(region, node.shape, node.dtype.itemsize)
                self._tasks.append((kernel, {"src": made, "dst": value}, scalars))
        arguments: dict[str, Array | Value] = {recipe.output: made}
        for name, operand in recipe.operands.items():
            if operand.failure:
                raise copy.copy(operand.failure)
            array = arguments[name] = arrays.get(name, operand.array)
            if (below := node_of(array)) is not None:
                needed = demands.get(below) or demands.setdefault(below, _Demand())
                needed.spent_above = max(needed.spent_above, node.spent)
                arguments[name] = needed.add(below, array, share)
                continue
            self._operands.append(operand)
            if operand.stamp:
                self._stamps[operand.stamp] = array
        self._tasks.append((recipe.kernel(len(made.shape)), arguments, recipe.scalars))

    def _check_files(self) -> None:
        earliest: dict[str, Stamp] = {}
        for stamp in sorted(self._stamps, key=lambda own: -own.time):
            earliest[stamp.path] = stamp
        for path, stamp in earliest.items():
            stamp.check([view for own, view in self._stamps.items() if own.path == path])

    def run(self, targets: Sequence[Array], options: Options, are_blank: bool) -> None:
        """Writes what was asked for to the targets. `are_blank` if those hold zeros."""
        tasks, given = self._tasks[::-1], {}
        for value, target in zip(self._values, targets, strict=True):
            if are_blank or not value.may_have_gaps:
                given[value] = target
            else:
                kernel = sources.elementwise_kernel(sources.identity(value.dtype), target.ndim)
                given[copied := Value(value.shape, value.dtype)] = target
                tasks.append((kernel, {"a0": value, "dst": copied}, {}))
        if len(tasks) > 1:
            _Graph(given, options).run(tasks)
            return
        kernel, arguments, scalars = tasks[0]
        bound = {name: given[own] if type(own) is Value else own for name, own in arguments.items()}
        launch(kernel, {**bound, **scalars}, options)


class _Graph:
    """One that runs once, as the extension takes it. ferry.Graph would take longer than the job."""

    def __init__(self, targets: Mapping[Value, Array], options: Options) -> None:
        assert options.context is not None
        self._targets, self._options, self._context = targets, options, options.context
        self._names: dict[int, str] = {}  # by the id of a value or an array
        self._values: list[tuple[Any, ...]] = []
        self._signature: list[tuple[str, int, int]] = []
        self._arrays: list[Array] = []
        self._plain_outputs: list[Array] = []

    def _add(self, own: Value | Array) -> str:
        writes = isinstance(own, Value)
        kind = "operand" if not writes else "result" if own in self._targets else "temporary"
        name = self._names[id(own)] = f"{kind}{len(self._values)}"
        if isinstance(own, Value):
            if own not in self._targets:
                self._values.append((name, None, None, layout(own.shape, own.dtype), 0, 0))
                return name
            own = self._targets[own]
        if own._context is not self._context:  # wrap() alone would take it as if to write it
            own = wrap(adapt(own, name, self._context, writes), name, self._context, writes=writes)
        self._values.append((name, own, None, None, own._is_plain, own._is_plain))
        self._signature.append((name, _INOUT if writes else _IN, 0))
        self._arrays.append(own)
        if writes and own._is_plain:
            self._plain_outputs.append(own)
        return name

    def _describe(self, task: Task) -> tuple[Any, ...]:
        kernel, arrays, scalars = task
        arguments: list[tuple[str, str | None, Any]] = [
            (name, self._names.get(id(own)) or self._add(own), None) for name, own in arrays.items()
        ]
        for name in kernel._outputs:
            if name not in arrays:
                arguments.append((name, f"unused{len(self._values)}", None))
                self._values.append((arguments[-1][1], None, None, None, 0, 0))
        arguments += [(name, None, number) for name, number in scalars.items()]
        return kernel._program, tuple(arguments), None, None

    def run(self, tasks: Sequence[Task]) -> None:
        described = tuple(map(self._describe, tasks))
        parts = tuple(self._signature), tuple(self._arrays), tuple(self._values), described
        plan = _native.make_plan(self._context, "the expression", *parts, (), 0, 0, True)
        try:
            plan.run({}, self._options)
        except BaseException:
            recover(self._plain_outputs)
            raise
