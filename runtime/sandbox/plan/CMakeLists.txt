hutch_module(plan
  SOURCES
    files.cpp image_requests.cpp lease.cpp namespaces.cpp network.cpp plan.cpp process.cpp
    rootless.cpp trust_bundle.cpp
  USES hutch_container hutch_host_settings hutch_state)
