hutch_module(mcp
  SOURCES
    call_queue.cpp edit.cpp excerpt.cpp files.cpp kernel.cpp lines.cpp schema.cpp server.cpp
    shell.cpp tool.cpp tools.cpp
  USES hutch_front_end Threads::Threads)
hutch_embed(kernel.py prelude.sh read_file.sh write_file.sh)
