"""Measurements of labelled regions. They give NumPy's arrays and scalars, whatever the input."""

import itertools
import operator
from typing import Any

import numpy as np

from .._libraries import is_bare_dask
from ._adapter import Call, apply, cast, standard
from ._groups import BOUNDS, EXTREMES, MOMENTS, SKIPS_NAN, SUMS, Groups, Table, streamed


def _real(groups: Groups) -> Groups:
    if groups.src.dtype.kind == "c":
        raise TypeError("Complex type not supported")
    return groups


# ---- Sums ----


def _parts(groups: Groups, wraps: bool = False) -> list[Groups]:
    """The real and any imaginary parts, of a type whose sums do not wrap unless they are to."""
    src = groups.src
    if src.dtype.kind == "c":
        return [groups.of(src.real), groups.of(src.imag)]
    is_wide = src.dtype.kind in "iu" and src.dtype.itemsize == 8
    return [groups.of(cast(src, np.float64)) if is_wide and not wraps else groups]


def _sums(groups: Groups, wraps: bool = False) -> tuple[Table, Table]:
    (sizes, sums), *imaginary = (own.measure(SUMS) for own in _parts(groups, wraps))
    return sizes, np.stack([sums, imaginary[0][1]], -1).view(complex)[:, 0] if imaginary else sums


def sum_labels(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The sum of the values that have each label in `index`.

    Without `index`, all labels above 0 make one group, and without `labels`, all the values do.
    """
    groups = Groups(input, labels, index)
    sums, own = _sums(groups, wraps=groups.is_single)[1], groups.src.dtype
    if groups.is_single:
        return groups.shaped(sums.astype(own if own.kind in "fc" else sums.dtype))
    return groups.shaped(sums.astype(np.result_type(sums, np.float64)))


def sum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The same as sum_labels()."""
    return sum_labels(input, labels, index)


def mean(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The mean of each group, as sum_labels() makes them."""
    groups = Groups(input, labels, index)
    sizes, sums = _sums(groups)
    return groups.shaped(sums / sizes)


def variance(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The mean squared distance from its mean of each group, as sum_labels() makes them."""
    groups, total = Groups(input, labels, index), np.zeros(1)
    for part in _parts(groups):
        sizes, sums = part.measure(SUMS)
        total = total + np.where(sizes, part.spreads(sums / np.maximum(sizes, 1)), 0)
    return groups.shaped(total / sizes)


def standard_deviation(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The square root of variance()."""
    return np.sqrt(variance(input, labels, index))


def _as_tuples(groups: Groups, columns: Any) -> Any:
    rows = list(zip(*columns, strict=True))
    return rows[0] if groups.is_single else rows


def center_of_mass(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The mean place of each group, as sum_labels() makes them, with the values as weights."""
    groups = _real(Groups(input, labels, index))
    _, sums, moments = _parts(groups)[0].measure(SUMS | MOMENTS)
    return _as_tuples(groups, moments.T / sums)


# ---- Extremes ----


def _extremes(groups: Groups) -> tuple[Table, Table, Table]:
    """Among several groups SciPy sorts, so there NaN is only ever the greatest."""
    sizes, minima, maxima = _real(groups).measure(EXTREMES)
    if groups.is_single and sizes[0] == 0:
        raise ValueError("zero-size array to reduction operation which has no identity")
    if not groups.is_single and (minima != minima).any():
        numbers, least, _ = groups.measure(EXTREMES | SKIPS_NAN)
        minima = np.where(numbers, least, minima)
    return sizes, minima, maxima


def _places(groups: Groups, sizes: Table, *columns: tuple[Table, bool]) -> list[Any]:
    """Each column has values, and says whether they are maxima."""
    values = np.stack([own for own, _ in columns], axis=1)
    found = groups.positions(values, [is_last and not groups.is_single for _, is_last in columns])
    found[sizes == 0] = 0
    if not groups.shape:
        return [() if groups.is_single else [()] * len(own) for own in found.T]
    return [_as_tuples(groups, np.unravel_index(own, groups.shape)) for own in found.T]


def minimum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The least value of each group, as sum_labels() makes them, or 0 for an absent label."""
    groups = Groups(input, labels, index)
    return groups.shaped(_extremes(groups)[1])


def maximum(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The greatest value of each group, as sum_labels() makes them, or 0 for an absent label."""
    groups = Groups(input, labels, index)
    return groups.shaped(_extremes(groups)[2])


def minimum_position(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The indices at which each group first has its minimum()."""
    groups = Groups(input, labels, index)
    sizes, minima, _ = _extremes(groups)
    return _places(groups, sizes, (minima, False))[0]


def maximum_position(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The indices of each maximum(): the first for one group, and the last for a sequence."""
    groups = Groups(input, labels, index)
    sizes, _, maxima = _extremes(groups)
    return _places(groups, sizes, (maxima, True))[0]


def extrema(input: Any, labels: Any = None, index: Any = None) -> tuple[Any, ...]:
    """minimum(), maximum(), minimum_position() and maximum_position()."""
    groups = Groups(input, labels, index)
    sizes, minima, maxima = _extremes(groups)
    places = _places(groups, sizes, (minima, False), (maxima, True))
    return groups.shaped(minima), groups.shaped(maxima), *places


# ---- Distributions ----


def median(input: Any, labels: Any = None, index: Any = None) -> Any:
    """The median of each group, as sum_labels() makes them, or NaN for an absent label."""
    groups = _real(Groups(input, labels, index))
    sizes, middles = groups.middles()
    is_float = middles.dtype.kind == "f"
    lower, upper = middles.astype(np.float64).T
    with np.errstate(invalid="ignore"):
        medians = np.where(sizes, np.where(lower == upper, lower, lower / 2 + upper / 2), np.nan)
    if groups.is_single and is_float and np.isnan(groups.measure(EXTREMES)[2][0]):
        medians[0] = np.nan
    return groups.shaped(medians.astype(middles.dtype if is_float else np.float64))


def histogram(
    input: Any,
    min: float,
    max: float,
    bins: int,
    labels: Any = None,
    index: Any = None,
) -> Any:
    """Each group's counts in equal bins from `min` to `max`, or None for an absent label."""
    edges = np.linspace(min, max, bins + 1).astype(np.float64)
    if labels is None and index is not None:
        raise ValueError("index without defined labels")
    if (np.diff(edges) < 0).any():
        raise ValueError("`bins` must increase monotonically, when an array")
    groups = _real(Groups(input, labels, index))
    table = groups.bins(edges)
    if index is None:
        return table[0, :-1]
    counts = np.full(len(table), None, object)
    for row in np.flatnonzero(table.any(axis=1)):
        counts[row] = table[row, :-1]
    return groups.shaped(counts)


# ---- Places ----


def _greatest(src: Any) -> Any:
    if src.size == 0:
        raise ValueError("zero-size array to reduction operation maximum which has no identity")
    found = standard("maximum")(src=src)
    return np.asarray(found.compute() if is_bare_dask(found) else found)[()]


def find_objects(input: Any, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """The smallest box round each label from 1 to `max_label`, or None for one that is absent."""
    labels = Call(input).input
    if labels.dtype.kind == "c":
        raise TypeError("Complex type not supported")
    count = operator.index(_greatest(labels) if max_label < 1 else max_label)
    if count < 1:
        return []
    whole = labels if labels.dtype.kind in "biu" else cast(labels, np.int64)
    sizes, begins, ends = Groups(whole, whole, np.arange(1, count + 1)).measure(BOUNDS)
    sides = (map(slice, *own) for own in zip(begins.T.tolist(), ends.T.tolist(), strict=True))
    boxes: list[Any] = list(zip(*sides, strict=True)) if labels.ndim else [()] * count
    for row in np.flatnonzero(sizes == 0):
        boxes[row] = None
    return boxes


def _other_than(src: Any, ignored: Any) -> tuple[Table, Table]:
    """The values of the other elements, and their positions in C order."""
    if ignored is None or src.ndim == 0:
        values = np.asarray(src).ravel()
        kept = np.arange(values.size) if ignored is None else np.flatnonzero(values != ignored)
        return values[kept], kept
    src = streamed(src)
    arguments = {"src": src, "value": ignored}
    mask = apply(standard("measure", "is_not"), arguments, src.shape, bool)
    count = standard("count_nonzero")(mask)
    values, positions = np.empty(count, src.dtype), np.empty(count, np.int64)
    standard("compress")(src, mask, values)
    standard("nonzero")(mask, positions)
    return values, positions


def value_indices(arr: Any, *, ignore_value: Any = None) -> dict[Any, tuple[Table, ...]]:
    """For each distinct value but `ignore_value`, the indices of its elements on each axis."""
    src = Call(arr).input
    if src.dtype.kind not in "iu":
        raise ValueError("Parameter 'arr' must be an integer array")
    values, positions = _other_than(
        src, None if ignore_value is None else src.dtype.type(ignore_value)
    )
    if len(values) == 0:
        return {}
    least = values.min()
    is_narrow = int(values.max()) - int(least) < 1 << 16  # which NumPy sorts in linear time
    order = np.argsort((values - least).astype(np.uint16) if is_narrow else values, kind="stable")
    values = values[order]
    cuts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1), len(values)]
    axes = np.unravel_index(positions[order], src.shape) if src.ndim else ()
    return {
        values[first]: tuple(own[first:end] for own in axes)
        for first, end in itertools.pairwise(cuts)
    }
