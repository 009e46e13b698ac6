hutch_module(state
  SOURCES
    agent_session.cpp directory.cpp disk_limit.cpp journal.cpp log.cpp memory_watch.cpp
    prepared_commands.cpp record.cpp service.cpp store.cpp volumes.cpp waiting_clients.cpp
  APART codec.cpp
  USES hutch_cgroup hutch_config hutch_copy)
