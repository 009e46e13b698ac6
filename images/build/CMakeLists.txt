# What reads a source or parses a flag, and needs no archive library. A build's client links it too.
hutch_module(build_sources
  SOURCES digest_index.cpp file_owner.cpp mode_change.cpp patterns.cpp source_tree.cpp walk.cpp
  USES hutch_images)

# The worker's side of COPY, ADD, binds and outputs.
hutch_module(build_files
  SOURCES archive.cpp handlers.cpp output.cpp placer.cpp source_reader.cpp
  USES hutch_build_sources hutch_copy hutch_image_registry)
