# scripts/fuzz builds these with Clang. Other builds only list them, so that they are linted.
hutch_module(fuzz_support
  SOURCES arena.cpp ../images/support/layer_builder.cpp
  USES hutch_image_content)
set_target_properties(hutch_fuzz_support PROPERTIES EXCLUDE_FROM_ALL ON)

function(hutch_fuzzers module)
  foreach(name IN LISTS ARGN)
    add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
    target_link_libraries(${name}_fuzzer PRIVATE ${module})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endforeach()
endfunction()

hutch_fuzzers(hutch_fuzz_support archive entries layer manifest reference split)
hutch_fuzzers("hutch_fuzz_support;hutch_copy" pack)
hutch_fuzzers(hutch_gateway dns http policy protocol syn)
hutch_fuzzers(hutch_build_sources dockerignore)
hutch_fuzzers(hutch_oci_config config)
hutch_fuzzers("hutch_detach_keys;hutch_base" detach_keys)
hutch_fuzzers(hutch_supervisor shell_report)
hutch_fuzzers(hutch_config mount process_flag)
hutch_fuzzers(hutch_dockerfile dockerfile instruction)
# This parser needs nothing else of its module, which is slow to build.
hutch_fuzzers(hutch_base template)
target_sources(template_fuzzer PRIVATE
  ../../runtime/view/template.cpp ../../runtime/view/template_functions.cpp
  ../../runtime/view/template_parser.cpp ../../runtime/view/template_printf.cpp
  ../../runtime/view/template_value.cpp)
hutch_fuzzers("hutch_docker;hutch_base" engine_request)
hutch_fuzzers(hutch_interpreter kernel_answer)
hutch_fuzzers(hutch_config front_matter)
