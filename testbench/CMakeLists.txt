nim_find_sources(capture_sources capture)
nim_add_library(nim_capture capture
  SOURCES ${capture_sources}
  INCLUDE "${PROJECT_SOURCE_DIR}"
  LINK nim::wire PkgConfig::PCAP ZLIB::ZLIB fmt::fmt)

nim_find_sources(checker_sources checker)
nim_add_library(nim_checker checker
  SOURCES ${checker_sources}
  INCLUDE "${PROJECT_SOURCE_DIR}"
  LINK nim::wire fmt::fmt)

set(NIMSIM_TESTBENCH_HEADERS ${NIMSIM_SYSTEMC_HEADERS} <filesystem> <nlohmann/json.hpp>)
nim_find_sources(sources scenario system workloads report)
nim_add_library(nim_testbench testbench
  SOURCES ${sources}
  LINK nim::models nim::capture nim::checker
    nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus Threads::Threads
  DEFINE NIMSIM_VERSION="${PROJECT_VERSION}"
  PRECOMPILE ${NIMSIM_TESTBENCH_HEADERS})
target_include_directories(nim_testbench SYSTEM PRIVATE "${NIMSIM_PROTOZERO}")
nim_compile_together(scenario system report)
nim_compile_together(system/bottleneck)
nim_compile_together(workloads)

# Child processes, which only tools, commands and tests start.
nim_add_library(nim_isolated isolated
  SOURCES tools/isolated.cpp
  INCLUDE "${PROJECT_SOURCE_DIR}"
  LINK nim::parameters)

nim_find_sources(replay_sources tools/replay)
nim_add_library(nim_replay replay SOURCES ${replay_sources} LINK nim::testbench)
target_precompile_headers(nim_replay REUSE_FROM nim_testbench)

add_subdirectory(cosim)

if(NIMSIM_PROGRAM)
  include(cli/program.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_executable(verbs_example examples/verbs_example.cpp)
  add_executable(congestion_example examples/congestion_example.cpp)
  add_executable(swift_example examples/swift_example.cpp)
  add_executable(own_project examples/own_project/main.cpp)
  foreach(example verbs_example congestion_example swift_example own_project)
    target_link_libraries(${example} PRIVATE nim::testbench)
    set_target_properties(${example} PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${NIMSIM_TESTS}>>)
  endforeach()
endif()

if(NIMSIM_TESTS)
  add_subdirectory(tests)
  add_subdirectory(tests/cosim)
  add_subdirectory(bench)
  add_subdirectory(tests/rtl)
  if(NOT NIMSIM_SANITIZE)  # ThreadSanitizer does not mix with the others.
    add_subdirectory(tests/race)
  endif()
  # `scripts/fuzz` links and runs these. Here they are only kept compiling.
  nim_find_sources(fuzz_sources tests/fuzz)
  add_library(nim_fuzz OBJECT ${fuzz_sources})
  target_link_libraries(nim_fuzz PRIVATE nim::testbench)
endif()
