# Docker's way to show things, for the front ends: its objects, templates and filters.
hutch_module(view
  SOURCES
    events.cpp filters.cpp network.cpp summary_text.cpp template.cpp template_functions.cpp
    template_parser.cpp template_printf.cpp template_value.cpp volume.cpp
  USES hutch_front_end)
target_sources(hutch_view PRIVATE container.cpp container_list.cpp image.cpp process_table.cpp
  stats.cpp system.cpp)
