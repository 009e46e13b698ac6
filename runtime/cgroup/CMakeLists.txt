hutch_module(cgroup
  SOURCES
    cgroup.cpp devices.cpp helpers.cpp limits.cpp own_tree.cpp paths.cpp placement.cpp reclaim.cpp
    scope.cpp scope_properties.cpp service.cpp tuning.cpp usage.cpp
  USES hutch_spec
  PRIVATE_USES Threads::Threads)

# Without it, a rootless user's limits need a delegated cgroup, and hutch-oci has no systemd driver.
pkg_check_modules(SYSTEMD IMPORTED_TARGET GLOBAL libsystemd)
if(SYSTEMD_FOUND)
  hutch_helper(hutch-scope SOURCES scope_main.cpp USES hutch_base PkgConfig::SYSTEMD)
endif()
