cmake_minimum_required(VERSION 3.25)
project(hutch VERSION 0.1.0 DESCRIPTION "Sandboxes from OCI images, with no daemon" LANGUAGES CXX)

option(HUTCH_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HUTCH_BUILD_HELPERS "Build the helpers with the library, which otherwise needs $HUTCH_HELPER_DIR" ON)
option(HUTCH_STATIC "Build for an appliance: no shared library, and no registry client" OFF)
option(HUTCH_BUILD_PYTHON "Build the Python package" OFF)
option(HUTCH_WERROR "Treat compiler warnings as errors" OFF)
set(HUTCH_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layout.cmake)
include(cmake/MultiCall.cmake)
include(cmake/Targets.cmake)

add_subdirectory(base)
add_subdirectory(images)
add_subdirectory(netns)
add_subdirectory(runtime)

if(HUTCH_STATIC)
  hutch_fold_helpers_into(hutch_cli)
  # All that follows needs the shared library.
  return()
endif()

if(HUTCH_BUILD_HELPERS)
  add_subdirectory(packaging)
endif()
if(HUTCH_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(HUTCH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
