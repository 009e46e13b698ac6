hutch_module(client
  SOURCES
    control.cpp early_exit.cpp handle.cpp log_follower.cpp consistency.cpp remote_command.cpp start.cpp
    transfer.cpp
  USES hutch_plan)
