hutch_module(desktop
  SOURCES desktop.cpp viewer/client.cpp
  APART viewer/codec.cpp
  USES hutch_client)

hutch_module(viewer
  SOURCES viewer/server.cpp viewer/site.cpp
  USES hutch_desktop Boost::headers Threads::Threads)
hutch_helper(hutch-viewer SOURCES viewer/main.cpp USES hutch_viewer)

if(NOT HUTCH_BUILD_HELPERS)
  return()
endif()

# The viewer's pages are installed beside the helpers, so that an installation needs no noVNC.
find_path(HUTCH_NOVNC_DIR vnc.html PATHS /usr/share/novnc NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The directory of noVNC 1.2 or later")
if(NOT HUTCH_NOVNC_DIR)
  message(FATAL_ERROR "noVNC is missing: install the package novnc, or set HUTCH_NOVNC_DIR")
endif()
find_file(HUTCH_NOVNC_LICENSE NAMES LICENSE.txt copyright REQUIRED
  PATHS ${HUTCH_NOVNC_DIR} /usr/share/doc/novnc NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

set(pages ${HUTCH_HELPER_DIRECTORY}/novnc)
set(parts app core vendor)
list(TRANSFORM parts PREPEND ${HUTCH_NOVNC_DIR}/ OUTPUT_VARIABLE originals)
file(REMOVE_RECURSE ${pages})
file(COPY ${originals} ${HUTCH_NOVNC_DIR}/vnc.html ${HUTCH_NOVNC_LICENSE} DESTINATION ${pages})
# Browsers inflate these, and an appliance has no room to spare.
execute_process(COMMAND gzip --best --no-name --recursive ${parts} WORKING_DIRECTORY ${pages}
  COMMAND_ERROR_IS_FATAL ANY)
install(DIRECTORY ${HUTCH_HELPER_DIRECTORY}/novnc DESTINATION ${HUTCH_HELPER_INSTALL_DIR}
  COMPONENT runtime)
