find_package(Threads REQUIRED)
# Programs that use internal symbols, and so link the components. None is built by default.
function(add_internal_executable name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PRIVATE cellfill_internal ${components} Threads::Threads)
  add_dependencies(${name} plugins)
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN")
endfunction()

find_package(GTest REQUIRED)
add_internal_executable(unit_tests
  tests/unit/boosting_test.cpp
  tests/unit/cell_location_test.cpp
  tests/unit/constraint_search_test.cpp
  tests/unit/ensemble_test.cpp
  tests/unit/fast_io_test.cpp
  tests/unit/feature_screening_test.cpp
  tests/unit/field_test.cpp
  tests/unit/fill_policy_test.cpp
  tests/unit/kernel_regression_test.cpp
  tests/unit/ldi_test.cpp
  tests/unit/ml_test.cpp
  tests/unit/prediction_cache_test.cpp
  tests/unit/source_contract_test.cpp
  tests/unit/sparse_models_test.cpp
  tests/unit/stage_fitting_test.cpp
  tests/unit/validation_split_test.cpp)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE GTest::gtest_main)
add_internal_executable(bench_similar_rows bench/similar_rows.cpp)
add_internal_executable(table_dump training/table_dump.cpp)
add_internal_executable(fuzz tests/fuzz/targets.cpp)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

add_executable(bench_calls EXCLUDE_FROM_ALL bench/calls.cpp)
target_link_libraries(bench_calls PRIVATE cellfill fmt::fmt)

# This target serves only the linters. A test builds the example against the installed tree.
add_executable(example EXCLUDE_FROM_ALL examples/cpp/main.cpp)
target_link_libraries(example PRIVATE cellfill)
