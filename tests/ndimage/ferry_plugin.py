"""A pytest plugin that runs SciPy's tests of ndimage on ferry.ndimage. run.py starts it.

SciPy's compiled routines are disabled, so no result can come from them. A test counts if it calls
a function, and none of those that Ferry may leave out.
"""

import fnmatch
import functools
import json
import random
import sys
from pathlib import Path

import ferry.ndimage
import pytest
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

MAY_BE_LEFT_OUT = {
    "distance_transform_bf",
    "generic_filter",
    "generic_filter1d",
    "generic_gradient_magnitude",
    "generic_laplace",
    "geometric_transform",
    "labeled_comprehension",
    "vectorized_filter",
    "watershed_ift",
}
# These test SciPy's own internals.
NOT_OF_THE_INTERFACE = ("test_c_api.py", "test_ni_support.py")

called = set()
records = {}


def expected_failures():
    """Each pattern of expected/*.txt, with its reason: the comment above it."""
    reasons = {}
    for path in sorted(Path(__file__).with_name("expected").glob("*.txt")):
        for paragraph in path.read_text().split("\n\n"):
            lines = paragraph.strip().splitlines()
            reason = " ".join(line.lstrip("# ") for line in lines if line.startswith("#"))
            patterns = [line for line in lines if not line.startswith("#")]
            if patterns and not reason:
                raise pytest.UsageError(f"{path.name} gives no reason for {patterns[0]}")
            reasons |= dict.fromkeys(patterns, reason)
    return reasons


def replacement(name, theirs):
    @functools.wraps(theirs)
    def ours(*args, **kwargs):
        called.add(name)
        return getattr(ferry.ndimage, name)(*args, **kwargs)

    xp_capabilities_table[ours] = xp_capabilities_table[theirs]
    return ours


def refuse(*_, **__):
    raise AssertionError("a call was passed on to SciPy")


def pytest_addoption(parser):
    parser.addoption("--share", default="0/1", help="K/N: every Nth test function, from the Kth")
    parser.addoption("--sample", type=int, help="runs only so many tests, chosen by --seed")
    parser.addoption("--seed", type=int, default=0)
    parser.addoption("--records", type=Path, help="a file for each test's outcome")


def pytest_configure(config):
    for name in scipy.ndimage.__all__:
        setattr(scipy.ndimage, name, replacement(name, getattr(scipy.ndimage, name)))
    for module in (sys.modules[f"scipy.ndimage.{own}"] for own in ("_nd_image", "_ni_label")):
        for name, value in vars(module).items():
            if callable(value) and not isinstance(value, type):
                setattr(module, name, refuse)
    config.expected_failures = expected_failures()


def short_name(item):
    return item.nodeid.rpartition("tests/")[2]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The cases of one test function stay in one process, since they share kernels."""
    share, shares = map(int, config.option.share.split("/"))
    kept = [item for item in items if item.path.name not in NOT_OF_THE_INTERFACE]
    if config.option.sample:
        chosen = set(random.Random(config.option.seed).sample(kept, config.option.sample))
        kept = [item for item in kept if item in chosen]
    functions = list(dict.fromkeys(short_name(item).partition("[")[0] for item in kept))
    own = set(functions[share::shares])
    items[:] = [item for item in kept if short_name(item).partition("[")[0] in own]


def reason_for(item):
    name = short_name(item)
    for pattern, reason in item.config.expected_failures.items():
        if fnmatch.fnmatchcase(name, pattern.replace("[", "[[]")):
            return reason
    return None


def pytest_runtest_logstart():
    called.clear()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when != "call" and not report.failed:
        return report
    reason, outcome = reason_for(item), report.outcome
    is_left_out = any(name in MAY_BE_LEFT_OUT for name in called)
    if report.failed and is_left_out and "ferry.ndimage leaves out" in str(report.longrepr):
        outcome, reason = "left out", "It calls a function that Ferry leaves out."
    elif report.failed and reason:
        outcome = "expected"
    elif report.passed and (is_left_out or not called):
        outcome = "not counted"
    if outcome in ("left out", "expected"):
        report.outcome, report.wasxfail = "skipped", reason
    records[short_name(item)] = outcome, reason
    return report


def pytest_sessionfinish(session):
    if session.config.option.records:
        session.config.option.records.write_text(json.dumps(records))
