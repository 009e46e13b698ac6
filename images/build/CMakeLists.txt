# What a build's client needs to tell that its sources are unchanged.
hutch_module(build_sources
  SOURCES digest_index.cpp patterns.cpp source_tree.cpp walk.cpp
  USES hutch_images)

# The worker's side of COPY, ADD, binds and outputs.
hutch_module(build_files
  SOURCES archive.cpp handlers.cpp output.cpp ownership.cpp placer.cpp source_reader.cpp
  USES hutch_build_sources hutch_copy hutch_image_content)
