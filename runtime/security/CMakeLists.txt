hutch_module(security
  SOURCES
    capabilities.cpp labels.cpp seccomp_default.cpp seccomp_filter.cpp seccomp_json.cpp
  USES hutch_spec
  PRIVATE_USES archive::cap archive::seccomp)
