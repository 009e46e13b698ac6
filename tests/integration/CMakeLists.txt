hutch_module(integration_support
  SOURCES
    support/fixture.cpp support/leftovers.cpp support/probe_image.cpp support/tcp.cpp
    support/terminal.cpp
  USES hutch_test_support
  PRIVATE_USES PkgConfig::LIBARCHIVE)

hutch_test(cli_test
  SOURCES
    build_test.cpp cleanup_test.cpp concurrency_test.cpp confinement_test.cpp copy_test.cpp
    create_test.cpp debug_test.cpp exec_test.cpp isolation_test.cpp lifecycle_test.cpp
    limits_test.cpp mounts_test.cpp nested_test.cpp network_test.cpp rootless_test.cpp run_test.cpp
    setuid_test.cpp
  USES hutch_integration_support)
add_dependencies(cli_test hutch_cli probe)
add_test(NAME cli_test_quick
  COMMAND cli_test --gtest_filter=RunVerb.*:Create.*:Restart.*:Debug.*:Lifecycle.*:Exec.*:Isolation.*)

hutch_test(host_test SOURCES gtest_example_test.cpp host_test.cpp USES hutch_integration_support)
set_source_files_properties(host_test.cpp
  PROPERTIES COMPILE_DEFINITIONS AS_USER="${PROJECT_SOURCE_DIR}/scripts/as-user")
add_dependencies(host_test example_test hutch_cli probe)

# The guest has cgroup v2 alone, and an older kernel than most machines.
set(in_vm ${PROJECT_SOURCE_DIR}/scripts/in-vm)
set(cgroup_tests Limits.*:Cleanup.*:Gateway.*:Lifecycle.*Pause*:Nested.*)
add_test(NAME cli_test_in_vm COMMAND ${in_vm} $<TARGET_FILE:cli_test> --gtest_filter=${cgroup_tests})
set_tests_properties(cli_test_in_vm PROPERTIES PROCESSORS 2)
# Emulation is slow, so the rest are shared among several guests.
foreach(shard RANGE 2)
  add_test(NAME cli_test_in_vm_${shard}_full
    COMMAND ${in_vm} env GTEST_TOTAL_SHARDS=3 GTEST_SHARD_INDEX=${shard} $<TARGET_FILE:cli_test>
      --gtest_filter=-${cgroup_tests})
  set_tests_properties(cli_test_in_vm_${shard}_full PROPERTIES LABELS full)
endforeach()

hutch_test(api_test
  SOURCES
    debian_test.cpp factory_test.cpp lifecycle_api_test.cpp process_test.cpp sandbox_test.cpp
    agent/api_test.cpp
  USES hutch_integration_support hutch::hutch)
add_dependencies(api_test hutch_cli probe)

# A sanitized build of this one can borrow the programs of another, so it depends on none.
hutch_test(threads_test HAS_FULL
  SOURCES threads_test.cpp
  USES hutch_integration_support hutch::hutch)

foreach(user subordinate single)
  foreach(suite cli_test api_test)
    add_test(NAME ${suite}_as_${user}
      COMMAND ${PROJECT_SOURCE_DIR}/scripts/as-user ${user} $<TARGET_FILE:${suite}>)
  endforeach()
endforeach()

set(hosts ${PROJECT_SOURCE_DIR}/tests/hosts)
add_test(NAME apt_with_one_id COMMAND ${hosts}/apt-with-one-id.sh)
add_test(NAME cli_test_under_systemd_full
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-vm ${hosts}/under-systemd.sh $<TARGET_FILE:cli_test>
    --gtest_filter=Limits.*:Lifecycle.*Pause*
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME service_units_full
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-vm --twice ${hosts}/under-systemd.sh --root
    ${hosts}/service-units.sh ${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME socket_unit_full
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-vm ${hosts}/under-systemd.sh --root
    ${hosts}/socket-unit.sh ${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(cli_test_under_systemd_full service_units_full socket_unit_full
  PROPERTIES LABELS full PROCESSORS 2)

hutch_test(agent_test
  SOURCES
    agent/artifacts_test.cpp agent/branching_test.cpp agent/layers_test.cpp agent/limits_test.cpp
    agent/memory_stores_test.cpp agent/mishaps_test.cpp agent/random_forks_test.cpp
    agent/workspace_test.cpp
  USES hutch_integration_support PkgConfig::LIBARCHIVE)
add_dependencies(agent_test hutch_cli probe)
foreach(user subordinate single)
  add_test(NAME agent_test_as_${user}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/as-user ${user} $<TARGET_FILE:agent_test>)
endforeach()
add_test(NAME disk_limit_in_vm
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-vm ${hosts}/with-quotas.sh ext4 $<TARGET_FILE:agent_test>
    --gtest_filter=DiskLimit.*)
add_test(NAME disk_limit_on_xfs_full
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/in-vm ${hosts}/with-quotas.sh xfs $<TARGET_FILE:agent_test>
    --gtest_filter=DiskLimit.*)
set_tests_properties(disk_limit_on_xfs_full PROPERTIES LABELS full)
