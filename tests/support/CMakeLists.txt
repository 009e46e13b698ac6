hutch_module(test_support
  SOURCES
    json_value.cpp main.cpp matchers.cpp namespaces.cpp skip.cpp subprocess.cpp temp_dir.cpp
    test_store.cpp
  USES hutch_base GTest::gtest GTest::gmock)
set_source_files_properties(skip.cpp PROPERTIES COMPILE_DEFINITIONS SANITIZERS="${HUTCH_SANITIZE}")
