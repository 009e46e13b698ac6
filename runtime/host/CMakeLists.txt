hutch_module(host
  SOURCES circumstances.cpp examine.cpp fixes.cpp report.cpp reset.cpp
  USES hutch_client)

hutch_helper(hutch-trial STATIC
  SOURCES trial_main.cpp trial_store.cpp
  USES hutch_host hutch_plan)
hutch_helper_for_sandboxes(hutch-payload SOURCES payload_main.cpp)
