#!/usr/bin/env bash
# Fills the gaps of a real table, and asks why one cell got its value.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
PATH=$PWD/build:$PATH
show() { printf '\n$ %s\n' "$*" && "$@" 2>&1; }

show cellfill fill examples/airports.csv -o build/airports.csv --evidence build/why.jsonl
show cellfill explain build/why.jsonl --row 2251 --column state
