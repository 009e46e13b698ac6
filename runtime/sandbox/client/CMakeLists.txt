hutch_module(client
  SOURCES
    changes.cpp exchange.cpp handle.cpp readiness.cpp remote_command.cpp report.cpp reuse.cpp
    start.cpp transfer.cpp
  USES hutch_plan hutch_build)
