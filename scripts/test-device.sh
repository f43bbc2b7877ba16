#!/bin/sh
# Runs the built conformance, command-line and Halide tests on one device, side by side, with no need
# of CMake, Halide or the paths of the machine that built them. The device must be present.
# Usage: scripts/test-device.sh BUILD_DIR DEVICE [WRAPPER...]
# With a wrapper, such as `compute-sanitizer --error-exitcode 1`, the conformance tests run under it.
# FERRY_TEST_ONLY is a pattern, such as `halide21_*`, that picks some of the programs.
set -eu
build=${1:?usage: scripts/test-device.sh BUILD_DIR DEVICE [WRAPPER...]}
device=${2:?name a device}
shift 2
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
export FERRY_DEVICE="$device" FERRY_REQUIRE="$device"
if [ -e "$build/libferry_shaderc.so" ]; then
    FERRY_SHADERC=${FERRY_SHADERC:-$(realpath "$build/libferry_shaderc.so")}
    export FERRY_SHADERC
fi

run() {
    name=$1 started=$(date +%s)
    shift
    # shellcheck disable=SC2254
    case $name in ${FERRY_TEST_ONLY:-*}) touch "$logs/ran" ;; *) return ;; esac
    if timeout "${FERRY_TEST_SECONDS:-900}" "$@" >"$logs/$name" 2>&1; then
        echo "passed $device $name: $(grep -c ' OK ]' "$logs/$name") tests, $(($(date +%s) - started)) s" \
            "$(sed -n 's/.*ERROR SUMMARY: \(.*\)/(\1)/p' "$logs/$name" | tail -n 1)"
    else
        touch "$logs/failed"
        echo "FAILED $device $name after $(($(date +%s) - started)) s: $(grep ' RUN ' "$logs/$name" | tail -n 1)"
        grep -v -e ' RUN ' -e ' OK ]' "$logs/$name" | head -n 20
    fi
}

for test in "$build"/tests/conformance_test_*; do
    run "${test##*/}" "$@" "$test" "$device" &
done
for test in "$build/tests/native_test_$device"*; do
    [ ! -e "$test" ] || run "${test##*/}" "$@" "$test" &
done
for test in $(sed -n "s/^$device //p" "$build/halide/tests/programs.txt" 2>/dev/null); do
    run "$test" "$@" "$build/halide/tests/$test" "$device" &
done
if [ $# = 0 ]; then
    for test in "$build"/tests/cli/cli_test_*; do
        run "${test##*/}" "$test" &
    done
fi
wait
[ -e "$logs/ran" ] && [ ! -e "$logs/failed" ]
