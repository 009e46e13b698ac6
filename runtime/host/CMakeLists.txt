hutch_embed(../../packaging/apparmor/hutch.in ../../packaging/apparmor/hutch-sandbox)
hutch_module(host
  SOURCES apparmor.cpp doctor.cpp fixes.cpp report.cpp reset.cpp
  USES hutch_client)

hutch_helper(hutch-trial STATIC SOURCES trial_main.cpp USES hutch_host hutch_plan)
hutch_helper_for_sandboxes(hutch-payload SOURCES payload_main.cpp)
