# hutch_precompile(NAME HEADERS ... USES ...) precompiles headers for the modules, helpers and tests
# that are declared after it, in this directory and below. Only GCC gains enough from it.
function(hutch_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;USES")
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
    list(TRANSFORM arg_HEADERS REPLACE ".+" "<\\0>" OUTPUT_VARIABLE headers)
    target_precompile_headers(${name} PRIVATE ${headers})
    target_include_directories(${name} SYSTEM PRIVATE
      $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(${name} PRIVATE ${arg_USES})
    set(HUTCH_PRECOMPILED ${name} PARENT_SCOPE)
  endif()
endfunction()

function(hutch_use_precompiled target)
  if(HUTCH_PRECOMPILED)
    target_precompile_headers(${target} REUSE_FROM ${HUTCH_PRECOMPILED})
    # A program would get -fPIE, which the precompiled header was not made with.
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

hutch_precompile(hutch_precompiled
  HEADERS
    algorithm array charconv chrono filesystem functional list map memory mutex optional set span
    string vector fmt/core.h nlohmann/json.hpp
  USES nlohmann_json::nlohmann_json)

# hutch_module(NAME SOURCES ... [APART ...] [USES ...] [PRIVATE_USES ...]) makes the archive
# hutch_NAME. The sources that are APART stay out of its unity build. They define templates that the
# others must see only as declarations.
function(hutch_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;APART;USES;PRIVATE_USES")
  add_library(hutch_${name} STATIC ${arg_SOURCES} ${arg_APART})
  hutch_use_precompiled(hutch_${name})
  set_source_files_properties(${arg_APART} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(hutch_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE_USES})
endfunction()

# A static program starts a millisecond sooner, and cannot load a library from a sandbox's files.
function(hutch_link_statically target)
  if(NOT HUTCH_SANITIZE AND NOT HUTCH_LACKS_ARCHIVES)
    target_link_options(${target} PRIVATE ${HUTCH_STATIC_LINK_OPTIONS})
  endif()
endfunction()

# hutch_helper(NAME [STATIC] SOURCES ... [USES ...]) makes a program that only Hutch starts.
function(hutch_helper name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  hutch_use_precompiled(${name})
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HUTCH_HELPER_DIRECTORY})
  if(arg_STATIC OR HUTCH_STATIC)
    hutch_link_statically(${name})
  endif()
  if(HUTCH_BUILD_HELPERS)
    add_dependencies(hutch_helpers ${name})
  endif()
endfunction()

# A helper that runs among an image's files, where no loader or sanitizer library can be relied on.
function(hutch_helper_for_sandboxes name)
  set(HUTCH_PRECOMPILED "")
  hutch_helper(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-exceptions)
  target_link_options(${name} PRIVATE -fno-sanitize=all ${HUTCH_STATIC_LINK_OPTIONS})
endfunction()

add_custom_target(hutch_helpers)

# hutch_embed(FILE...) lets sources include "FILE.inc", by its path from the top of the tree. That is
# the file's text, as a string literal.
include_directories(${PROJECT_BINARY_DIR}/embedded)
function(hutch_embed)
  foreach(name IN LISTS ARGN)
    set(path ${CMAKE_CURRENT_SOURCE_DIR}/${name})
    file(READ ${path} text)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${path})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${relative}.inc
      CONTENT [[R"file(@text@)file"]] @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
endfunction()
