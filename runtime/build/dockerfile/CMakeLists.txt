# The language alone: it reads no file and starts no sandbox.
hutch_module(dockerfile
  SOURCES
    config_editor.cpp expander.cpp interpreter.cpp options.cpp pattern.cpp plan.cpp run_mounts.cpp
    syntax.cpp words.cpp
  USES hutch_images)
