find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Tests change often, so each file is compiled by itself.
set(CMAKE_UNITY_BUILD OFF)
# Optimizing GoogleTest's macros takes longer than running them.
add_compile_options(-O0 -U_FORTIFY_SOURCE)
hutch_precompile(hutch_tests_precompiled
  HEADERS algorithm chrono filesystem functional optional fmt/core.h gmock/gmock.h
  USES GTest::gmock)

# hutch_test(NAME [HAS_FULL] SOURCES ... [USES ...]) makes a test program and tells CTest about it.
# Suites named Full* are long variants. With HAS_FULL they run as NAME_full, under the label `full`.
function(hutch_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HAS_FULL" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  hutch_use_precompiled(${name})
  target_link_libraries(${name} PRIVATE hutch_test_support ${arg_USES})
  add_test(NAME ${name} COMMAND ${name} --gtest_filter=-Full*)
  if(arg_HAS_FULL)
    add_test(NAME ${name}_full COMMAND ${name} --gtest_filter=Full*)
    set_tests_properties(${name}_full PROPERTIES LABELS full)
  endif()
endfunction()

add_subdirectory(support)
add_subdirectory(probe)
add_subdirectory(unit)
add_subdirectory(images)
add_subdirectory(fuzz)
add_subdirectory(integration)
add_subdirectory(reliability)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/gtest examples)
set_target_properties(example_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

# hutch_pytest(DIRECTORY [HAS_FULL]) is as hutch_test, with the marker `full` for the long variants.
function(hutch_pytest directory)
  set(pytest ${CMAKE_COMMAND} -E env HUTCH_BUILD_DIR=${PROJECT_BINARY_DIR}
    ${HUTCH_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/${directory})
  add_test(NAME ${directory}_test COMMAND ${pytest} -m "not full")
  if(HAS_FULL IN_LIST ARGN)
    add_test(NAME ${directory}_test_full COMMAND ${pytest} -m full)
    set_tests_properties(${directory}_test_full PROPERTIES LABELS full)
  endif()
endfunction()

# hutch_rootless_pytest(DIRECTORY) runs the tests marked `rootless` as a user with subordinate ids.
# Under the label `full`, it runs all as each kind of user.
function(hutch_rootless_pytest directory)
  set(as_user ${PROJECT_SOURCE_DIR}/scripts/as-user)
  set(pytest ${HUTCH_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/${directory})
  add_test(NAME ${directory}_test_as_subordinate COMMAND ${as_user} subordinate ${pytest} -m rootless)
  add_test(NAME ${directory}_test_as_subordinate_full
    COMMAND ${as_user} subordinate ${pytest} -m "not rootless")
  add_test(NAME ${directory}_test_as_single_full COMMAND ${as_user} single ${pytest})
  set_tests_properties(${directory}_test_as_subordinate_full ${directory}_test_as_single_full
    PROPERTIES LABELS full)
endfunction()

# Ray is installed for a Python of its own, by scripts/install-ray.
function(hutch_cluster_pytest)
  set(HUTCH_PYTHON ${PROJECT_SOURCE_DIR}/build/ray/bin/python)
  hutch_pytest(cluster HAS_FULL)
endfunction()

if(HUTCH_BUILD_PYTHON)
  hutch_pytest(python HAS_FULL)
  hutch_pytest(environments HAS_FULL)
  hutch_pytest(packaging HAS_FULL)
  hutch_pytest(docs)
  hutch_pytest(desktop HAS_FULL)
  hutch_pytest(mcp HAS_FULL)
  hutch_pytest(services)
  hutch_pytest(dockerfile)
  hutch_pytest(engine)
  hutch_pytest(toolkit HAS_FULL)
  foreach(suite desktop dockerfile engine mcp services toolkit)
    hutch_rootless_pytest(${suite})
  endforeach()
  hutch_pytest(hosts)
  hutch_pytest(oci HAS_FULL)
  add_test(NAME oci_test_as_subordinate
    COMMAND scripts/as-user subordinate ${HUTCH_PYTHON} -B -m pytest -q tests/oci
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  hutch_pytest(network)
  hutch_cluster_pytest()
  hutch_pytest(docker)
  hutch_pytest(release HAS_FULL)
  set(rootless ${PROJECT_SOURCE_DIR}/scripts/as-user beside
    ${HUTCH_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/release)
  add_test(NAME release_test_rootless COMMAND ${rootless} -m "not full")
  add_test(NAME release_test_rootless_full COMMAND ${rootless} -m full)
  set_tests_properties(release_test_rootless_full PROPERTIES LABELS full)
endif()
