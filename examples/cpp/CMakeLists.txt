cmake_minimum_required(VERSION 4.4)
project(fill_table LANGUAGES CXX)

find_package(cellfill 0.1 REQUIRED)
add_executable(fill_table main.cpp)
target_link_libraries(fill_table PRIVATE cellfill::cellfill)
