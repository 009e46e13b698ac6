hutch_module(cgroup
  SOURCES
    cgroup.cpp devices.cpp helpers.cpp limits.cpp paths.cpp placement.cpp scope.cpp
    scope_properties.cpp service.cpp tuning.cpp usage.cpp
  USES hutch_spec)

# Without it, a rootless user's limits need a delegated cgroup, and hutch-oci has no systemd driver.
pkg_check_modules(SYSTEMD IMPORTED_TARGET GLOBAL libsystemd)
if(SYSTEMD_FOUND)
  hutch_helper(hutch-scope SOURCES scope_main.cpp USES hutch_base PkgConfig::SYSTEMD)
endif()
target_sources(hutch_cgroup PRIVATE own_tree.cpp reclaim.cpp)
target_link_libraries(hutch_cgroup PRIVATE Threads::Threads)
