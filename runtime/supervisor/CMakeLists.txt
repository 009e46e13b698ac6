hutch_module(supervisor
  SOURCES
    connection.cpp copiers.cpp copy_server.cpp egress.cpp end_of_input.cpp freezer.cpp
    gateway_process.cpp idle_timer.cpp idle_wait.cpp requests.cpp streams.cpp supervisor.cpp
  USES hutch_plan)

hutch_helper(hutch-supervisor STATIC SOURCES main.cpp USES hutch_supervisor)
