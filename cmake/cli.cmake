# The commands are an object library, because the Python extension runs them too.
add_library(cellfill_commands OBJECT src/cli/arguments.cpp src/cli/commands.cpp
                                     src/cli/help_formatter.cpp src/cli/lake_commands.cpp
                                     src/cli/progress_bar.cpp src/cli/run_status.cpp)
target_include_directories(cellfill_commands PUBLIC src)
target_compile_options(cellfill_commands PRIVATE -O1)
target_link_libraries(cellfill_commands PUBLIC cellfill PRIVATE CLI11::CLI11 indicators::indicators)

add_executable(cellfill_cli src/cli/main.cpp)
# CMake would pad a separate build RPATH with empty entries, which mean the working directory.
set_target_properties(cellfill_cli PROPERTIES OUTPUT_NAME cellfill BUILD_WITH_INSTALL_RPATH ON
                                              INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib")
target_link_libraries(cellfill_cli PRIVATE cellfill_commands)
if(CMAKE_BUILD_TYPE STREQUAL Release)  # A sanitizer has its own allocator.
  find_package(mimalloc REQUIRED)
  target_sources(cellfill_cli PRIVATE src/cli/allocator.cpp)
  target_link_libraries(cellfill_cli PRIVATE mimalloc)
endif()
install(TARGETS cellfill_cli)
