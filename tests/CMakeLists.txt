find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Optimizing GoogleTest's macros takes longer than running them.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

# hutch_test(NAME [HAS_FULL] SOURCES ... [USES ...]) makes a test program and tells CTest about it.
# Suites named Full* are long variants. With HAS_FULL they run as NAME_full, under the label `full`.
function(hutch_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HAS_FULL" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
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
