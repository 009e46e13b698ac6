hutch_module(agent
  SOURCES
    artifacts.cpp parcels.cpp sessions.cpp skills.cpp snapshots.cpp written_files.cpp
  USES hutch_client)

hutch_helper(hutch-artifact SOURCES artifact_main.cpp USES hutch_copy hutch_hasher Threads::Threads)
