hutch_module(desktop SOURCES desktop.cpp png.cpp USES hutch_sandbox)
