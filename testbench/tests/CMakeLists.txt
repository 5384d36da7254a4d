# One GoogleTest program per folder, and one CTest entry per case or per pytest file.

find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

set(NIMSIM_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that has pytest and Scapy")
cmake_path(SET shared_dir NORMALIZE "${PROJECT_SOURCE_DIR}/../shared")
set(timeout_seconds 600)
if(NIMSIM_SANITIZE)
  set(timeout_seconds 3600)
endif()

# Test code takes far longer to optimise than to run. The libraries under test stay optimised.
add_compile_options(-O0)
# Or the header caches would get -fPIC, and the programs that reuse them -fPIE.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
include_directories("${PROJECT_SOURCE_DIR}")
link_libraries(GTest::gtest GTest::gmock rapidcheck)

# Kept out of the precompiled headers, which then do not depend on where the checkout is.
add_library(nim_test_paths INTERFACE)
target_compile_definitions(nim_test_paths INTERFACE
  NIMSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" NIMSIM_SHARED_DIR="${shared_dir}")

# A target that only holds precompiled headers for others to reuse.
function(nim_add_header_cache name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_precompile_headers(${name} PRIVATE <gtest/gtest.h> <gmock/gmock.h> ${ARGN})
endfunction()

nim_add_header_cache(plain_test_headers <filesystem> <span>)
nim_add_header_cache(systemc_test_headers <filesystem> ${NIMSIM_SYSTEMC_HEADERS})
target_link_libraries(systemc_test_headers PRIVATE nim::systemc fmt::fmt)

# An object library: only SystemC's own `main` refers to `sc_main`, too late for an archive.
nim_find_sources(support_sources support)
if(support_sources)
  add_library(nim_test_support OBJECT ${support_sources})
  target_link_libraries(nim_test_support PUBLIC nim::testbench nim::isolated nim_test_paths)
  target_precompile_headers(nim_test_support REUSE_FROM systemc_test_headers)
else()
  add_library(nim_test_support INTERFACE)
endif()

# The folders that need no SystemC, and what each links.
set(plain_libraries_wire nim::wire ZLIB::ZLIB)
set(plain_libraries_capture nim::capture)
set(plain_libraries_checker nim::checker nim::capture)
set(plain_libraries_parameters nim::parameters)

file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders rtl)  # It needs Verilator, and builds itself.
foreach(folder IN LISTS folders)
  set(target test_${folder})
  nim_find_sources(sources ${folder})
  add_executable(${target} ${sources})
  nim_compile_by_folder(${target})
  target_link_libraries(${target} PRIVATE nim_test_paths)
  if(DEFINED plain_libraries_${folder})
    target_link_libraries(${target} PRIVATE ${plain_libraries_${folder}} GTest::gtest_main)
    target_precompile_headers(${target} REUSE_FROM plain_test_headers)
  else()
    target_link_libraries(${target} PRIVATE nim_test_support nim::testbench)
    target_precompile_headers(${target} REUSE_FROM systemc_test_headers)
  endif()
  # SystemC elaborates once per process, so each case gets its own.
  gtest_discover_tests(${target}
    TEST_PREFIX ${folder}.
    NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${timeout_seconds} ENVIRONMENT RC_PARAMS=seed=4791)
endforeach()

target_link_libraries(test_comply PRIVATE nim::commands nim_without_gnmi)
target_link_libraries(test_telemetry PRIVATE nim::commands nim_without_gnmi)

add_test(NAME examples.verbs COMMAND verbs_example)
set_tests_properties(examples.verbs PROPERTIES
  PASS_REGULAR_EXPRESSION "has \"hello\", and its counter went from 37 to 42")

add_test(NAME examples.congestion COMMAND congestion_example)
add_test(NAME examples.swift COMMAND swift_example)

if(NIMSIM_LTO AND NOT NIMSIM_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(is_optimised ON)
endif()
set(pytest_environment
  "NIMSIM=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nimsim"
  "NIMSIM_SHARED_DIR=${shared_dir}"
  "NIMSIM_SANITIZE=$<BOOL:${NIMSIM_SANITIZE}>"
  "NIMSIM_OPTIMISED=$<AND:$<BOOL:${is_optimised}>,$<CONFIG:Release>>"
  PYTHONDONTWRITEBYTECODE=1)
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME cli.${name}
    COMMAND "${NIMSIM_PYTHON}" -m pytest -v -rs -p no:cacheprovider "${script}")
  set_tests_properties(cli.${name} PROPERTIES
    TIMEOUT ${timeout_seconds} ENVIRONMENT "${pytest_environment}")
endforeach()
