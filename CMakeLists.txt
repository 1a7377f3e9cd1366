cmake_minimum_required(VERSION 4.4)
project(cellfill VERSION 0.1.0 LANGUAGES CXX)

option(CELLFILL_TESTS "Build the tests and benchmarks" ON)
option(CELLFILL_PARQUET "Build the Parquet plug-in" ON)
option(CELLFILL_PYTHON "Build the Python extension" ON)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_LIBDIR lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# No fused multiply-adds, so that the fills are the same on every processor.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -fno-math-errno -fno-semantic-interposition)

find_package(cereal REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET gumbo libbrotlidec libcurl libzip libzstd pugixml simdjson)
find_library(FREEXL freexl REQUIRED)
find_library(LIGHTGBM _lightgbm REQUIRED)
include(cmake/report_page.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|parquet|python)/[a-z_]*.cpp$")
add_library(cellfill SHARED ${library_sources})
target_compile_features(cellfill PUBLIC cxx_std_23)
target_include_directories(cellfill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:include>
                                    PRIVATE src ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(cellfill PRIVATE CELLFILL_VERSION="${PROJECT_VERSION}" EIGEN_DONT_PARALLELIZE)
target_link_libraries(cellfill PRIVATE cereal::cereal Eigen3::Eigen fmt::fmt ICU::uc
                                       nlohmann_json::nlohmann_json TBB::tbb tsl::robin_map ZLIB::ZLIB
                                       ${LIGHTGBM} LibArchive::LibArchive PkgConfig::PACKAGES
                                       ${FREEXL} ${CMAKE_DL_LIBS})
target_link_options(cellfill PRIVATE -Wl,-Bsymbolic-functions)
set_target_properties(cellfill PROPERTIES BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")

# The wheel's command runs these too.
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/main.cpp$")
add_library(cellfill_commands OBJECT ${command_sources})
target_include_directories(cellfill_commands PUBLIC src)
target_compile_options(cellfill_commands PRIVATE -O1)
target_link_libraries(cellfill_commands PUBLIC cellfill PRIVATE CLI11::CLI11 indicators::indicators)

add_executable(cellfill_cli src/cli/main.cpp)
set_target_properties(cellfill_cli PROPERTIES OUTPUT_NAME cellfill INSTALL_RPATH "$ORIGIN/../lib")
target_link_libraries(cellfill_cli PRIVATE cellfill_commands)

if(CELLFILL_PARQUET)
  find_package(Parquet REQUIRED)
  add_library(cellfill_parquet MODULE src/parquet/codec.cpp)
  target_include_directories(cellfill_parquet PRIVATE src)
  target_link_libraries(cellfill_parquet PRIVATE cellfill Parquet::parquet_shared)
  add_dependencies(cellfill_cli cellfill_parquet)
  install(TARGETS cellfill_parquet DESTINATION lib)
endif()

if(CELLFILL_PYTHON)
  include(cmake/python.cmake)
endif()
if(CELLFILL_TESTS)
  include(cmake/tests.cmake)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cellfillConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS cellfill EXPORT cellfill)
install(TARGETS cellfill_cli)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT cellfill FILE cellfillConfig.cmake NAMESPACE cellfill:: DESTINATION lib/cmake/cellfill)
install(FILES ${PROJECT_BINARY_DIR}/cellfillConfigVersion.cmake DESTINATION lib/cmake/cellfill)
