hutch_module(verbs
  SOURCES
    candidates.cpp command_line.cpp completion.cpp output.cpp prompt.cpp verbs.cpp

    attach.cpp cp.cpp env_file.cpp exec.cpp flags.cpp inspection.cpp lifecycle.cpp run.cpp sandbox_filter.cpp
    sandbox_verbs.cpp stats.cpp

    build.cpp commit.cpp image_archives.cpp image_catalog.cpp image_registry.cpp image_verbs.cpp

    agent_verbs.cpp artifact.cpp branching.cpp memory_store.cpp net_log.cpp vault.cpp workspace.cpp

    desktop_verbs.cpp host_verbs.cpp mcp.cpp
  USES hutch_agent hutch_desktop hutch_host hutch_mcp
  PRIVATE_USES CLI11::CLI11)
target_compile_definitions(hutch_verbs PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")
set_target_properties(hutch_verbs PROPERTIES UNITY_BUILD OFF)

add_executable(hutch_cli main.cpp)
set_target_properties(hutch_cli PROPERTIES OUTPUT_NAME hutch)
target_link_libraries(hutch_cli PRIVATE hutch_verbs)
hutch_link_statically(hutch_cli)
add_dependencies(hutch_cli hutch_helpers)
