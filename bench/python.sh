#!/bin/sh
# Prints a Python that has NumPy: the one given, or else one that it makes under .deps.
set -eu
python=${1:-python3}
own=$(cd "$(dirname "$0")/.." && pwd)/.deps/bench

has_numpy() {
    "$1" -c 'import numpy' 2>/dev/null
}

if has_numpy "$python"; then
    echo "$python"
    exit
fi
if ! has_numpy "$own/bin/python"; then
    echo "bench: installing NumPy" >&2
    if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
        sudo=
        [ "$(id -u)" = 0 ] || sudo=sudo
        $sudo apt-get update -qq >&2
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq python3-venv >/dev/null
    fi
    "$python" -m venv "$own" >&2
    "$own/bin/pip" install --quiet --disable-pip-version-check numpy >&2
fi
echo "$own/bin/python"
