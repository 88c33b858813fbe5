# The colocate program, and the unit tests and benchmarks of `core`. The Makefile builds the extension.
cmake_minimum_required(VERSION 3.16)

file(STRINGS colocate.control version REGEX "^default_version")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(colocate VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(include)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PQXX REQUIRED IMPORTED_TARGET libpqxx)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(colocate ${cli_sources})
target_link_libraries(colocate PRIVATE PkgConfig::PQXX CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(colocate PRIVATE COLOCATE_VERSION="${version}")
install(TARGETS colocate)

file(GLOB core_sources CONFIGURE_DEPENDS src/core/*.cpp)

find_package(GTest QUIET)
file(GLOB unit_tests CONFIGURE_DEPENDS regress/unit/*_test.cpp)
if(GTest_FOUND AND unit_tests)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_tests} ${core_sources})
  target_link_libraries(unit_tests PRIVATE GTest::gtest_main)
endif()

find_package(benchmark QUIET)
file(GLOB core_benchmarks CONFIGURE_DEPENDS bench/*.cpp)
if(benchmark_FOUND AND core_benchmarks)
  add_executable(core_benchmarks EXCLUDE_FROM_ALL ${core_benchmarks} ${core_sources})
  target_compile_options(core_benchmarks PRIVATE -O2)
  target_link_libraries(core_benchmarks PRIVATE benchmark::benchmark_main)
endif()
