hutch_test(unit_test
  SOURCES
    base_test.cpp config_test.cpp container_test.cpp context_test.cpp copy_test.cpp
    dockerfile_test.cpp engine_request_test.cpp environment_test.cpp gateway_test.cpp
    instructions_test.cpp mount_syntax_test.cpp network_policy_test.cpp networks_test.cpp
    oci_test.cpp plan_test.cpp process_settings_test.cpp seccomp_profile_test.cpp seccomp_test.cpp
    service_test.cpp settings_test.cpp view_test.cpp weights_test.cpp
  USES archive::seccomp hutch_build hutch_docker hutch_gateway hutch_oci_config hutch_verbs)
