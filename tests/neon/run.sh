#!/bin/sh
# Builds src/pack and its test for 64-bit Arm as the program $1, and runs that under qemu-user.
set -eu
program=$1
cd "$(dirname "$0")/../.."

if [ "$(uname -m)" = aarch64 ]; then
    echo "skipped: unit.test_pack runs the NEON routines natively here"
    exit 77
fi
for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $tool >/dev/null && continue
    echo "skipped: there is no $tool; FERRY_REQUIRE=neon make setup installs it"
    case " ${FERRY_REQUIRE:-} " in *" neon "*) exit 1 ;; esac
    exit 77
done

aarch64-linux-gnu-gcc -std=c11 -O2 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Werror \
    -Wno-missing-field-initializers -ffunction-sections -Wl,--gc-sections \
    -Iinclude -Isrc -Itests -Itests/neon -o "$program" \
    src/pack/*.c src/layout/region.c src/base/memory.c src/base/process.c src/base/quota.c \
    src/base/status.c src/base/workers.c tests/support/test.c tests/unit/test_pack.c
exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$program"
