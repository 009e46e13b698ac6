hutch_module(mcp
  SOURCES
    call_queue.cpp context.cpp desktop_tools.cpp edit.cpp file_tools.cpp ipython_tool.cpp
    job_tool.cpp json_rpc.cpp ports_tool.cpp revisions.cpp server.cpp shell_tool.cpp
    snapshot_tool.cpp tool.cpp tools.cpp
  USES hutch_front_end Threads::Threads)
hutch_embed(read_file.sh write_file.sh)
