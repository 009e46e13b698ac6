hutch_module(cgroup
  SOURCES cgroup.cpp controllers.cpp devices.cpp limits.cpp paths.cpp scope.cpp usage.cpp
  USES hutch_spec)

# Without it, a rootless user's limits need a delegated cgroup.
pkg_check_modules(SYSTEMD IMPORTED_TARGET libsystemd)
if(SYSTEMD_FOUND AND NOT HUTCH_STATIC)
  hutch_helper(hutch-scope SOURCES scope_main.cpp USES hutch_base PkgConfig::SYSTEMD)
endif()
