nim_find_sources(sources .)
nim_add_library(nim_models models
  SOURCES ${sources}
  INCLUDE "${PROJECT_SOURCE_DIR}"
  LINK nim::nim OpenSSL::Crypto)
nim_compile_together(port dram fabric host)

nim_optimise_for_speed(nim_models)
