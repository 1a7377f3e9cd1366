#!/usr/bin/env bash
# Checks all C++ and Python. With --fix, it only formats them.
set -euo pipefail
mapfile -t cpp < <(find include src tests bench examples training -name '*.cpp' -o -name '*.h')

if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  ruff check --quiet --fix-only
  exec ruff format --quiet
fi
clang-format --dry-run --Werror "${cpp[@]}"
ruff format --check --quiet
ruff check --quiet
mypy
# The build's translation units, which include every source file.
grep -o '"file": "[^"]*/build/[^"]*"' build/compile_commands.json | cut -d '"' -f 4 | grep -v nanobind |
  xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p build --extra-arg="-isystem$CONDA_PREFIX/include" \
    2> >(grep -Ev 'warnings? generated|Processing file' >&2)
echo "Lint passed."
