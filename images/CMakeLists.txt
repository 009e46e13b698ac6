# What the programs on the start path link: it needs no archive, HTTP or TLS library.
hutch_module(images
  SOURCES
    catalog.cpp codec.cpp digest.cpp finder.cpp output_file.cpp platform.cpp reference.cpp
    removal.cpp scratch.cpp store.cpp
  USES hutch_base
  PRIVATE_USES archive::md)
