#!/usr/bin/env bash
# Builds with ASan and UBSan, and then runs the tests, or the fuzzers: fuzz [SECONDS] [TARGET...]
set -euo pipefail
build=$PWD/build-sanitized
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$CONDA_PREFIX" \
  -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None -DCELLFILL_PYTHON=OFF \
  -DCMAKE_CXX_FLAGS="-O1 -w -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

if [[ $1 == test ]]; then
  cmake --build "$build" --target cellfill_cli unit_tests
  "$build/unit_tests" --gtest_brief=1
  CELLFILL=$build/cellfill exec pytest tests/cli
fi
cmake --build "$build" --target fuzz
targets=("${@:3}")
[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets < <(ls tests/fuzz/seeds)
for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target"
  FUZZ_TARGET=$target "$build/fuzz" "$build/corpus/$target" "tests/fuzz/seeds/$target" \
    -max_total_time="${2:-600}" -max_len=4096 -timeout=60 -rss_limit_mb=4096 \
    -artifact_prefix="$build/$target-" -verbosity=0 -print_funcs=0 -print_final_stats=1
done
