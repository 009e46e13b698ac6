hutch_module(agent
  SOURCES
    artifacts.cpp file_digest.cpp sessions.cpp skills.cpp snapshots.cpp
  USES hutch_client)
