hutch_module(cgroup
  SOURCES cgroup.cpp devices.cpp limits.cpp paths.cpp usage.cpp
  USES hutch_spec)
