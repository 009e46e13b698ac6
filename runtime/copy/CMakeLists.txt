hutch_module(copy
  SOURCES
    builder.cpp convert.cpp file_calls.cpp file_data.cpp file_sender.cpp halves.cpp pack.cpp
    side.cpp stream.cpp tree.cpp walker.cpp watcher.cpp
  APART codec.cpp
  USES hutch_base)
target_include_directories(hutch_copy PRIVATE ${XXHASH_INCLUDE_DIRS})
target_compile_definitions(hutch_copy PRIVATE XXH_INLINE_ALL)

hutch_helper(hutch-tar SOURCES tar_main.cpp USES hutch_confinement hutch_copy PkgConfig::LIBARCHIVE)
