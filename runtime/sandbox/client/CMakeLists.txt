hutch_module(client
  SOURCES
    control.cpp handle.cpp log_follower.cpp consistency.cpp remote_command.cpp rename.cpp start.cpp
    transfer.cpp waiting.cpp
  USES hutch_plan)
