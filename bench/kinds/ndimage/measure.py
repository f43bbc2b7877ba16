"""Takes the figures of the tables of ferry.ndimage."""

import importlib.util
from collections.abc import Sequence

from figures import Figures
from programs import Absent, Bench

from ..case import Case
from ..contest import Team
from ..measure import chosen, compiled, team, temporary_place
from ..tables import kernel_row
from ..worker import WorkerFailed
from .row import Row, every_row
from .tables import NUMPY_FAMILIES

MAKERS = "ndimage.libraries"
# On `cpu`, rows have this share of their elements, since SciPy takes so long.
CPU_SHARE = 1 / 16
SMALL_BYTES = 1 << 20


def peer_teams(bench: Bench, device: str) -> dict[str, Team]:
    if not bench.has_peers:
        return {}
    if device == "cpu":
        return {"SciPy": team(f"{MAKERS}.SciPy", 8)}
    teams = {}
    for name, module, maker in (("CuPy", "cupy", "CuPy"), ("cuCIM", "cucim", "CuCim")):
        if importlib.util.find_spec(module):
            teams[name] = team(f"{MAKERS}.{maker}", 6)
        else:
            bench.note(f"Not measured: `{module}` is not installed.")
    return teams


def add_row(bench: Bench, row: Figures, case: Case, own: Team, peers: dict[str, Team]) -> None:
    try:
        row["Ferry"] = own.measure(case)
    except WorkerFailed as error:
        bench.failures.append(f"{case.name}: {error}")
        print(f"FAILED: {bench.failures[-1]}", flush=True)
    row["peers"] = {}
    if row["family"] in NUMPY_FAMILIES:  # SciPy's arrays are NumPy's, and cuCIM's are CuPy's
        peers = {name.replace("SciPy", "NumPy"): peers[name] for name in peers if name != "cuCIM"}
    for name, peer in peers.items():
        with bench.attempt(name):
            try:
                row["peers"][name] = peer.measure(case)
            except WorkerFailed as error:
                if not str(error).startswith("AttributeError: module"):  # it lacks the function
                    bench.note(f"Not counted: {name} on {case.name}: {error}.")
    print(f"| {' | '.join(kernel_row(case.name, row))} |", flush=True)


def add_rows(bench: Bench, figures: Figures, rows: Sequence[Row], device: str) -> None:
    if not importlib.util.find_spec("scipy"):
        raise Absent("`scipy`, which checks the results, is not installed")
    work = chosen(bench, rows, figures)
    for row in rows:
        figures[row.name]["family"] = row.family
    from ..with_ferry import write_inputs

    with temporary_place(device) as place:
        write_inputs(place, work)
        oracle = team(f"{MAKERS}.Oracle", 16)
        with compiled(bench, [oracle], work, place):
            for case, holder in oracle.holders.items():
                if isinstance(holder, Exception):
                    bench.failures.append(f"{case.name}, in SciPy: {holder}")
                    work.remove(case)
        own, peers = team(f"{MAKERS}.Ferry", 8), peer_teams(bench, device)
        with compiled(bench, [own, *peers.values()], work, place):
            for case in work:
                add_row(bench, figures[case.name], case, own, peers)


def ndimage(bench: Bench, figures: Figures) -> None:
    rows = [row.scaled(1 / bench.scale_down) for row in every_row()]
    add_rows(bench, figures, rows, bench.device)


def ndimage_cpu(bench: Bench, figures: Figures) -> None:
    large = [row.scaled(CPU_SHARE / bench.scale_down) for row in every_row()]
    small = [row.with_bytes(SMALL_BYTES // bench.scale_down) for row in every_row()]
    add_rows(bench, figures, list({row.name: row for row in (*large, *small)}.values()), "cpu")
    for row in large:
        figures[row.name]["is_large"] = True


def objects(bench: Bench, figures: Figures) -> None:
    for module in ("scipy", "dask", "zarr"):
        if not importlib.util.find_spec(module):
            raise Absent(f"`{module}` is not installed")
    bench.need_package()
    from .objects import add_streamed, add_whole_job

    with bench.attempt("the link"):
        figures["link"] = bench.link(bench.device)
    with bench.attempt("at eight times the budget"):
        add_streamed(bench, figures.setdefault("rows", {}))
    add_whole_job(bench, figures.setdefault("job", {}))


MEASUREMENTS = {own.__name__: own for own in (ndimage, ndimage_cpu, objects)}
