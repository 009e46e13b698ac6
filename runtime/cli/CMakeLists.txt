add_executable(hutch_cli
  command_line.cpp main.cpp output.cpp

  attach.cpp cp.cpp exec.cpp flags.cpp inspection.cpp lifecycle.cpp run.cpp sandbox_verbs.cpp
  stats.cpp

  commit.cpp image_archives.cpp image_catalog.cpp image_registry.cpp image_verbs.cpp)
set_target_properties(hutch_cli PROPERTIES OUTPUT_NAME hutch)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS HUTCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(hutch_cli PRIVATE hutch_sandbox CLI11::CLI11)
hutch_link_statically(hutch_cli)
add_dependencies(hutch_cli hutch_helpers)
