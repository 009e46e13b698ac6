hutch_module(client
  SOURCES
    changes.cpp handle.cpp log_follower.cpp readiness.cpp remote_command.cpp  
    start.cpp transfer.cpp
  USES hutch_plan)
