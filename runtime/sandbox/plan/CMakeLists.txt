hutch_module(plan
  SOURCES
    apparmor.cpp files.cpp image_requests.cpp lease.cpp membership.cpp namespaces.cpp network.cpp
    network_files.cpp plan.cpp process.cpp rootless.cpp trust_bundle.cpp
  USES hutch_container hutch_host_settings hutch_state)
