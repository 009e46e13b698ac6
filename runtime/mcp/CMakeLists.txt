hutch_module(mcp
  SOURCES
    bounded_text.cpp call_queue.cpp desktop_tools.cpp edit.cpp kernel.cpp revisions.cpp server.cpp
    shell.cpp tool.cpp tools.cpp
  USES hutch_front_end Threads::Threads)
hutch_embed(kernel.py prelude.sh read_file.sh write_file.sh)
