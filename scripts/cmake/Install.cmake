# `cmake --install`, the CMake package and the Debian package.

include(CMakePackageConfigHelpers)

set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}/nimsim")
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/nimsim")

install(TARGETS nim_wire nim_parameters nim nim_models nim_capture nim_checker nim_testbench nim_replay
  nim_cosim EXPORT nimsim INCLUDES DESTINATION "${header_folder}")
install(TARGETS nimsim_shared nimsim_sc_main
  EXPORT nimsim INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(CODE "set(source_folder [[${PROJECT_SOURCE_DIR}]])\nset(header_folder [[${header_folder}]])")
install(SCRIPT "${CMAKE_CURRENT_LIST_DIR}/InstallHeaders.cmake")
install(FILES testbench/cosim/nimsim.h TYPE INCLUDE)
install(FILES testbench/cosim/nimsim_pkg.sv testbench/cosim/nimsim_axis.sv DESTINATION share/nimsim)
install(DIRECTORY testbench/cosim/python testbench/examples/requester DESTINATION share/nimsim
  PATTERN __pycache__ EXCLUDE)
install(FILES testbench/tools/comply/nimsim_device.h TYPE INCLUDE)
install(FILES testbench/tools/comply/nimsim_device.h DESTINATION share/nimsim)  # For the agent.
install(DIRECTORY testbench/tools/comply/agent DESTINATION share/nimsim)
install(DIRECTORY configs DESTINATION share/nimsim)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

if(NIMSIM_PROGRAM)
  install(TARGETS nimsim EXPORT nimsim)
endif()

install(EXPORT nimsim NAMESPACE nim:: FILE nimsim-targets.cmake DESTINATION "${package_folder}")
# Programs written against a release keep working in later ones.
write_basic_package_version_file(nimsim-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  "${CMAKE_CURRENT_LIST_DIR}/nimsim-config.cmake"
  "${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake"
  "${PROJECT_BINARY_DIR}/nimsim-config-version.cmake"
  DESTINATION "${package_folder}")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The nimsim authors" CACHE STRING "Who maintains the Debian package")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# The program runs without these. Building against the headers needs them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pkgconf, libsystemc-dev, libboost-dev, libfmt-dev, libisal-dev, \
libspdlog-dev, libpcap-dev, libssl-dev, libtomlplusplus-dev, nlohmann-json3-dev, zlib1g-dev")
include(CPack)
