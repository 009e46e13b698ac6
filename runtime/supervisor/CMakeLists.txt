hutch_module(supervisor
  SOURCES
    connection.cpp copies.cpp copy_server.cpp egress.cpp freezer.cpp gateway_process.cpp
    health_monitor.cpp idle_wait.cpp requests.cpp restarts.cpp streams.cpp supervisor.cpp
  USES hutch_plan)

hutch_helper(hutch-supervisor STATIC SOURCES main.cpp USES hutch_supervisor)
