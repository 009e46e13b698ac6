# Docker's way to show things, for the front ends: its objects, templates and filters.
hutch_module(view
  SOURCES
    container.cpp container_list.cpp events.cpp filters.cpp image.cpp network.cpp process_table.cpp
    stats.cpp summary_text.cpp system.cpp template.cpp template_functions.cpp template_parser.cpp
    template_printf.cpp template_value.cpp volume.cpp
  USES hutch_front_end)
