# hutch-oci prints with this too.
hutch_module(output SOURCES output.cpp USES hutch_base)

# hutch-serve watches for these too.
hutch_module(detach_keys
  SOURCES detach_keys.cpp
  USES hutch_front_end_headers
  PRIVATE_USES $<LINK_ONLY:hutch_base>)

hutch_module(verbs
  SOURCES
    artifact.cpp attach.cpp build_display.cpp build_flags.cpp candidates.cpp command_line.cpp
    completion.cpp config_flags.cpp cp.cpp desktop.cpp env_file.cpp exec.cpp families.cpp file.cpp
    flags.cpp format.cpp host.cpp image_archives.cpp image_build.cpp image_catalog.cpp
    image_registry.cpp inspect.cpp job.cpp kernel.cpp lifecycle.cpp listing.cpp mcp.cpp
    memory_store.cpp networks.cpp ports.cpp prompt.cpp prune.cpp run.cpp serve.cpp service.cpp
    shell.cpp snapshot.cpp stats.cpp suggestion.cpp system.cpp unsupported.cpp vault.cpp verbs.cpp
    volume.cpp watching.cpp workspace.cpp
  USES hutch_detach_keys hutch_front_end hutch_mcp hutch_view $<LINK_ONLY:hutch_output>
  PRIVATE_USES CLI11::CLI11)
target_compile_definitions(hutch_verbs PRIVATE HUTCH_VERSION="${PROJECT_VERSION}")

add_executable(hutch_cli main.cpp)
set_target_properties(hutch_cli PROPERTIES OUTPUT_NAME hutch)
target_link_libraries(hutch_cli PRIVATE hutch_verbs)
hutch_link_statically(hutch_cli)
add_dependencies(hutch_cli hutch_helpers)
