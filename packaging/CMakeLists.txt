# Components: `runtime` and `library` are all that a wheel needs. The rest is for a system.
include(CMakePackageConfigHelpers)

get_target_property(helpers hutch_helpers MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS hutch_cli COMPONENT runtime)
install(TARGETS hutch-oci COMPONENT oci)
install(TARGETS ${helpers} DESTINATION ${HUTCH_HELPER_INSTALL_DIR} COMPONENT runtime)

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

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md TYPE DOC COMPONENT manual)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT manual)

# The prefix is known only when they are installed, and systemd wants the program's whole path.
install(CODE "
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_BINDIR} hutch OUTPUT_VARIABLE hutch_program)
  set(managers system user)
  set(targets multi-user.target default.target)
  foreach(manager hutch_boot_target IN ZIP_LISTS managers targets)
    foreach(unit hutch@.service hutch-restart.service hutch.service hutch.socket)
      set(made \"${CMAKE_CURRENT_BINARY_DIR}/\${manager}/\${unit}\")
      configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/\${unit}.in\" \${made} @ONLY)
      file(INSTALL \${made} DESTINATION \${CMAKE_INSTALL_PREFIX}/lib/systemd/\${manager})
    endforeach()
  endforeach()" COMPONENT systemd)

# These come from running what was built.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  include(Manual.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(Debian.cmake)
endif()
