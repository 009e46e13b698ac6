hutch_module(agent
  SOURCES artifacts.cpp diff.cpp fork.cpp sessions.cpp snapshots.cpp
  USES hutch_client)
