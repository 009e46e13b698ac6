hutch_module(client
  SOURCES
    consistency.cpp control.cpp handle.cpp log_follower.cpp networks.cpp remote_command.cpp
    remote_job.cpp rename.cpp shared_layers.cpp start.cpp transfer.cpp waiting.cpp
  USES hutch_plan)
