if(NOT TARGET hutch_fake_registry)
  return()
endif()

hutch_module(reliability_support
  SOURCES support/disk.cpp support/operations.cpp support/scene.cpp support/tracer.cpp
  USES hutch_fake_registry hutch_integration_support)
add_dependencies(hutch_reliability_support hutch_cli probe)

hutch_test(reliability_test
  SOURCES churn_test.cpp faults_test.cpp neighbours_test.cpp
  USES hutch_reliability_support hutch::hutch)

# Only scripts/soak runs this one.
add_executable(reboot_test reboot_test.cpp)
target_link_libraries(reboot_test PRIVATE hutch_reliability_support)
