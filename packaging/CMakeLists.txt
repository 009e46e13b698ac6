# Components: `runtime` and `library` are all that a wheel needs. The rest is for a system.
get_target_property(helpers hutch_helpers MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS hutch_cli COMPONENT runtime)
install(TARGETS hutch-oci COMPONENT oci)
install(TARGETS ${helpers} DESTINATION ${HUTCH_HELPER_INSTALL_DIR} COMPONENT runtime)

if(NOT HUTCH_STATIC)
  include(Library.cmake)
elseif(HUTCH_MANYLINUX_DIR)
  add_subdirectory(manylinux)
endif()

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md TYPE DOC COMPONENT manual)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT manual)

# scripts/release collects those of the libraries that a static build contains.
if(HUTCH_LICENCES_DIR)
  install(DIRECTORY ${HUTCH_LICENCES_DIR} TYPE DOC COMPONENT licences)
endif()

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

# The .deb's postinst enables these where AppArmor is new enough to read them.
# hutch-oci must have no profile: the engines' containers accept no signal from one they do not know.
set(profiles ${CMAKE_INSTALL_DATADIR}/hutch/apparmor)
install(FILES apparmor/hutch-sandbox DESTINATION ${profiles} COMPONENT apparmor)
install(CODE "
  set(hutch_profile_name hutch)
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${HUTCH_HELPER_INSTALL_DIR}/hutch-unshare
    OUTPUT_VARIABLE hutch_profile_programs)
  set(made \"${CMAKE_CURRENT_BINARY_DIR}/apparmor/hutch\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/apparmor/hutch.in\" \${made} @ONLY)
  file(INSTALL \${made} DESTINATION \${CMAKE_INSTALL_PREFIX}/${profiles})" COMPONENT apparmor)

# These come from running what was built.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  include(Manual.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(Debian.cmake)
endif()
