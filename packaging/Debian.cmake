# `cpack`, in the build directory, makes a .deb of all that `cmake --install` installs.
set(HUTCH_MAINTAINER "The Hutch project <hutch@packages.invalid>" CACHE STRING
  "The Maintainer field of the .deb")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT ${HUTCH_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION
  "Hutch gives each session of an AI agent, browser job or integration test its
own Linux sandbox.
This package holds the command and the OCI runtime hutch-oci.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
if(HUTCH_STATIC)
  set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
else()
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\nIt also holds the C++ library and its headers.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_LIST_DIR}/debian/postinst ${CMAKE_CURRENT_LIST_DIR}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# For registries, for rootless sandboxes, and for the recipes of hutch:busybox and hutch:base.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, uidmap, busybox-static, mmdebstrap")

include(CPack)
