# scripts/fuzz builds these with Clang. Other builds only list them, so that they are linted.
hutch_module(fuzz_support
  SOURCES arena.cpp ../images/support/layer_builder.cpp
  USES hutch_image_content)
set_target_properties(hutch_fuzz_support PROPERTIES EXCLUDE_FROM_ALL ON)

foreach(name archive layer manifest reference)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE hutch_fuzz_support)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()

add_executable(config_fuzzer EXCLUDE_FROM_ALL config_fuzzer.cpp)
target_link_libraries(config_fuzzer PRIVATE hutch_oci_config)
target_link_options(config_fuzzer PRIVATE -fsanitize=fuzzer)
