hutch_module(interpreter
  SOURCES cell.cpp kept_outputs.cpp kernels.cpp messages.cpp
  USES hutch_client)
hutch_embed(driver.py)
