# The C++ library, and the files by which a build finds it.
include(CMakePackageConfigHelpers)

install(TARGETS hutch EXPORT hutch LIBRARY COMPONENT library NAMELINK_COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/hutch TYPE INCLUDE COMPONENT development)

set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/hutch)
install(EXPORT hutch NAMESPACE hutch:: FILE hutch-config.cmake DESTINATION ${cmake_directory}
  COMPONENT development)
write_basic_package_version_file(hutch-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hutch-config-version.cmake DESTINATION ${cmake_directory}
  COMPONENT development)

# Relative to the file itself, so that `cmake --install --prefix` and CPack need no other one.
file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(hutch.pc.in hutch.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hutch.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT development)
