hutch_module(agent
  SOURCES artifacts.cpp sessions.cpp snapshots.cpp
  USES hutch_client)
