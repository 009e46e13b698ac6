hutch_module(interpreter
  SOURCES cell.cpp driver.cpp kept_outputs.cpp messages.cpp
  USES hutch_client)
hutch_embed(driver.py)
