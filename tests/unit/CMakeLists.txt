hutch_test(unit_test
  SOURCES base_test.cpp config_test.cpp container_test.cpp copy_test.cpp oci_test.cpp environment_test.cpp
  USES hutch_oci_config hutch_supervisor)
