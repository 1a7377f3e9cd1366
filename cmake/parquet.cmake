# A plug-in, because linking Parquet's library would quadruple the start-up time of every run.
find_package(Parquet REQUIRED)
add_library(cellfill_parquet MODULE src/io/parquet/plugin/codec.cpp)
target_include_directories(cellfill_parquet PRIVATE src)
target_compile_options(cellfill_parquet PRIVATE -O1)
target_link_libraries(cellfill_parquet PRIVATE cellfill Parquet::parquet_shared)
set_target_properties(cellfill_parquet PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
add_dependencies(cellfill_cli cellfill_parquet)
install(TARGETS cellfill_parquet DESTINATION lib)
