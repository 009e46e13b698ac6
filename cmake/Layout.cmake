# Where files are installed. Programs find their helpers by a relative path, so an installation can
# be moved, and every directory must be below the prefix.
include(GNUInstallDirs)
foreach(kind BINDIR INCLUDEDIR LIBDIR LIBEXECDIR)
  file(RELATIVE_PATH CMAKE_INSTALL_${kind} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_${kind}})
  if(CMAKE_INSTALL_${kind} MATCHES "^\\.\\./")
    message(FATAL_ERROR "CMAKE_INSTALL_${kind} must be below CMAKE_INSTALL_PREFIX")
  endif()
endforeach()

set(HUTCH_HELPER_INSTALL_DIR ${CMAKE_INSTALL_LIBEXECDIR}/hutch)
file(RELATIVE_PATH HUTCH_HELPERS_FROM_PROGRAM /${CMAKE_INSTALL_BINDIR} /${HUTCH_HELPER_INSTALL_DIR})
file(RELATIVE_PATH HUTCH_HELPERS_FROM_LIBRARY /${CMAKE_INSTALL_LIBDIR} /${HUTCH_HELPER_INSTALL_DIR})

# The build tree has the shape of an installation, so helpers are found the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(HUTCH_HELPER_DIRECTORY ${PROJECT_BINARY_DIR}/${HUTCH_HELPER_INSTALL_DIR})
