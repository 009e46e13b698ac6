# The command line, the two servers and the Python module only parse and present. In place of the
# source tree, their include path has a directory of links: to their own sources, and to the general
# parts of base/. So beyond those they can include the public API and nothing else.
set(view ${PROJECT_BINARY_DIR}/front_end)
set(general base64 csv debug edit_distance error excerpt exchange fd files helper interrupt io json
  output_file parallel path pidfd result saved_text spawn terminal text timestamp units unix_socket
  url variable)
list(TRANSFORM general REPLACE ".+" "base/\\0.hpp")

file(REMOVE_RECURSE ${view})
foreach(path ${general} python/native runtime/cli runtime/docker runtime/mcp runtime/view)
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${view}/${path} SYMBOLIC)
endforeach()

add_library(hutch_front_end_headers INTERFACE)
target_include_directories(hutch_front_end_headers INTERFACE ${view} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(hutch_front_end_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

# For a front end that is linked statically. LINK_ONLY keeps the core's include path from it.
add_library(hutch_front_end INTERFACE)
target_link_libraries(hutch_front_end INTERFACE
  hutch_front_end_headers nlohmann_json::nlohmann_json $<LINK_ONLY:hutch_core>)
