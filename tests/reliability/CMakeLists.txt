if(NOT TARGET hutch_fake_registry)
  return()
endif()

hutch_module(reliability_support
  SOURCES
    support/disk.cpp support/operations.cpp support/scene.cpp support/service_operations.cpp
    support/tracer.cpp
  USES hutch_fake_registry hutch_integration_support)
add_dependencies(hutch_reliability_support hutch_cli probe)

hutch_test(reliability_test
  SOURCES churn_test.cpp conversion_test.cpp faults_test.cpp neighbours_test.cpp
  USES hutch_reliability_support hutch::hutch)

set_source_files_properties(conversion_test.cpp PROPERTIES
  COMPILE_DEFINITIONS RELEASE_STORE="${PROJECT_SOURCE_DIR}/tests/release/stores/root.tar.xz")

# The faults again: rootless on XFS, and with --full each of those alone.
set(faults $<TARGET_FILE:reliability_test> --gtest_filter=Faults*)
set(rootless ${PROJECT_SOURCE_DIR}/scripts/as-user beside)
set(on_xfs env HUTCH_TEST_FILESYSTEM=xfs)
add_test(NAME faults_rootless_on_xfs COMMAND ${rootless} ${on_xfs} ${faults})
add_test(NAME faults_rootless_full COMMAND ${rootless} ${faults})
add_test(NAME faults_on_xfs_full COMMAND ${on_xfs} ${faults})
set_tests_properties(faults_rootless_full faults_on_xfs_full PROPERTIES LABELS full)

# Only scripts/soak runs this one.
add_executable(reboot_test reboot_test.cpp)
target_link_libraries(reboot_test PRIVATE hutch_reliability_support)
