# The extension, and beside it links to the package's files, so that build/python can be imported.
# Only the conda package takes 3.14: see packaging/recipe.yaml.
find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS
                    src/python/errors.cpp src/python/module.cpp src/python/parquet.cpp src/python/records.cpp)
target_link_libraries(_core PRIVATE cellfill_commands)
add_dependencies(_core plugins)
set(package ${PROJECT_BINARY_DIR}/python/cellfill)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS python/cellfill/*.py*)
foreach(path ${package_files})
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS _core DESTINATION cellfill COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package_files} python/cellfill/py.typed DESTINATION cellfill COMPONENT python EXCLUDE_FROM_ALL)
