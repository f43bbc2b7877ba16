"""Runs SciPy's own tests of ndimage on ferry.ndimage, and prints the share that pass.

It fails if a test fails that expected/*.txt does not list, or if too few of a whole run pass.
Other options, such as -k, -x and the plugin's --sample, go to pytest.
"""

import argparse
import collections
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
LEAST_SHARE = 0.97
NO_TESTS = 5


def run_shares(options, others, folder):
    """The outcome and reason of each test, and whether every process ended well."""
    scipy = Path(importlib.util.find_spec("scipy").origin).parent
    command = [
        *(FOLDER.parents[1] / "scripts/test-python.sh", options.build, options.device),
        *("-p", "ferry_plugin", "-c", os.devnull, "-rfE", "--disable-warnings"),
        *("--rootdir", scipy, "--confcutdir", scipy, scipy / "ndimage/tests", *others),
    ]
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, (str(FOLDER), os.getenv("PYTHONPATH")))
    )
    files = [folder / f"{share}.json" for share in range(options.jobs)]
    processes = [
        subprocess.Popen(
            [*command, f"--share={share}/{options.jobs}", f"--records={file}"], env=environment
        )
        for share, file in enumerate(files)
    ]
    codes = [process.wait() for process in processes]
    records = {}
    for file in filter(Path.exists, files):
        records |= json.loads(file.read_text())
    return records, all(code in (0, NO_TESTS) for code in codes)


def summarise(records):
    """Prints the counts, and gives the share that passed."""
    counts = collections.Counter(outcome for outcome, _ in records.values())
    reasons = collections.Counter(why for outcome, why in records.values() if outcome == "expected")
    for reason, count in reasons.most_common():
        print(f"{count:5} expected to fail: {reason}")
    print(f"{counts['left out']:5} call a function that Ferry leaves out, and do not count")
    print(f"{counts['failed']:5} failed unexpectedly")
    counted = counts["passed"] + counts["expected"] + counts["failed"]
    share = counts["passed"] / max(counted, 1)
    print(f"{counts['passed']:5} of {counted} passed: {share:.2%}")
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("device")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes (default: 1)")
    options, others = parser.parse_known_args()
    options.build = options.build.resolve()
    with tempfile.TemporaryDirectory() as folder:
        records, is_clean = run_shares(options, others, Path(folder))
    share = summarise(records)
    return 0 if is_clean and records and (others or share >= LEAST_SHARE) else 1


if __name__ == "__main__":
    sys.exit(main())
