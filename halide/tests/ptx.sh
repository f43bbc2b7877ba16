#!/bin/sh
# Assembles the PTX in each pipeline's object, which needs no GPU. Usage: ptx.sh PTXAS OBJECT...
set -eu
ptxas=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for object in "$@"; do
    grep -az '\.address_size' "$object" | tr -d '\0' | sed -n '/^\.version/,$p' >"$work/kernels.ptx"
    grep -q '\.entry' "$work/kernels.ptx"
    "$ptxas" --gpu-name sm_90 --output-file "$work/kernels.cubin" "$work/kernels.ptx"
done
