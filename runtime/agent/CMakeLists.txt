hutch_module(agent
  SOURCES artifacts.cpp diff.cpp fork.cpp json.cpp sessions.cpp snapshots.cpp
  USES hutch_client)
