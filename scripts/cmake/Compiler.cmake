# Language level, warnings and the compiler cache.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The libraries also go into the shared one of the C interface.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# `cmake --compile-no-warning-as-error` lifts this for a compiler with newer warnings.
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PROJECT_IS_TOP_LEVEL})
# Designated initialisers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Or position-independent code could inline none of its own functions.
  add_compile_options(-fno-semantic-interposition)
  # It takes a source file for a header when its folder is compiled as one.
  add_compile_options(-Wno-subobject-linkage)
  # Lets ccache see which precompiled header a file uses.
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    add_compile_options(-fpch-preprocess)
  endif()
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 misreports `"text" + std::string` (GCC bug 105329).
    add_compile_options(-Wno-restrict)
    # GCC 12.2's loop vectoriser gives wrong values for a loop that steps an array of 64-bit counters.
    add_compile_options(-fno-tree-vectorize)
  endif()
else()
  # GCC's -Wconversion leaves this out for C++; hold both compilers to the same rule.
  add_compile_options(-Wno-sign-conversion)
  # Clang takes libstdc++ 12's own `stable_sort` for a use of something deprecated.
  add_compile_options(-Wno-deprecated-declarations)
endif()

option(NIMSIM_UNITY "Compile a few folders at a time as one unit" ON)

option(NIMSIM_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(NIMSIM_SANITIZE)
  # The library's assertions see an index that leaves a span but not its allocation.
  set(NIMSIM_SANITIZERS -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${NIMSIM_SANITIZERS} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(${NIMSIM_SANITIZERS})
endif()

option(NIMSIM_LTO "Optimise the program across files, in a release build with GCC" ${NIMSIM_PROGRAM})
set(NIMSIM_USES_LTO "$<AND:$<BOOL:${NIMSIM_LTO}>,$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>")
add_link_options("$<${NIMSIM_USES_LTO}:-fno-lto>")

find_program(NIMSIM_CCACHE ccache)
if(NIMSIM_CCACHE AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets checkouts share results; precompiled headers need the sloppiness.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    "${CMAKE_COMMAND}" -E env
    "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
    "CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime"
    "${NIMSIM_CCACHE}")
endif()
