hutch_module(agent
  SOURCES artifacts.cpp sessions.cpp snapshots.cpp
  USES hutch_client)
target_sources(hutch_agent PRIVATE file_digest.cpp skills.cpp)
